// What both ways of multiplying share. A column is four outputs, and a step is sixteen inputs.
//
// The sums are whole numbers, so no way of sharing them out among threads changes a bit of the result.

struct Column {
    scale: vec4f,
    bias: vec4f,
}

// One step of one column's weights: for each word of inputs, a word for each output.
struct Weights {
    a: vec4u,
    b: vec4u,
    c: vec4u,
    d: vec4u,
}

// One column of four rows.
struct Sums {
    a: vec4i,
    b: vec4i,
    c: vec4i,
    d: vec4i,
}

@group(0) @binding(10) var<storage> panels: array<vec4u>;   // [column / 8][INPUTS / 4][column % 8], int8
@group(0) @binding(11) var<storage> columns: array<Column>; // [column]

fn weights_at(column: u32, word: u32) -> vec4u {
    return panels[(column / 8 * (INPUTS / 4) + word) * 8 + column % 8];
}

// For Metal, naga declares a name for each operand of this, and so twice if two calls in a block share one.
fn dot_bytes(a: u32, b: u32) -> i32 {
    return dot4I8Packed(a, b);
}

fn add_word(sum: vec4i, weights: vec4u, word: u32) -> vec4i {
    return sum + vec4i(
        dot_bytes(weights.x, word),
        dot_bytes(weights.y, word),
        dot_bytes(weights.z, word),
        dot_bytes(weights.w, word),
    );
}

fn add_step(sum: vec4i, w: Weights, x: vec4u) -> vec4i {
    return add_word(add_word(add_word(add_word(sum, w.a, x.x), w.b, x.y), w.c, x.z), w.d, x.w);
}

fn finish(sum: vec4i, factors: Column, row: u32, column: u32) {
    deliver(fma(vec4f(sum), factors.scale * unit_of(row), factors.bias), row, column);
}
