// The start of every kernel that multiplies: a tile of rows by some outputs of an int8 matrix.
//
// A thread takes four outputs and a block of 64 inputs. It loads those weights at once, beside its
// neighbours', and holds them in registers for all the tile's rows. Tiles of the same outputs are
// neighbours in the grid, so the weights come from memory once.

override INPUTS: u32;
// Whether the inputs go through an RMS norm.
override NORMALISE: bool;
// A workgroup's rows, and its outputs in fours.
override TILE: u32;
override COLUMNS: u32;
// `TILE * THREADS`. naga cannot size an array by an expression of overrides.
override PARTIALS: u32;

// 64 activations.
struct Block {
    steps: array<vec4u, 4>,
    // The value of 1, and the sum of squares before the gain.
    unit: f32,
    squares: f32,
}

// Sixteen inputs of four outputs, a word of inputs each.
struct Step {
    a: vec4u,
    b: vec4u,
    c: vec4u,
    d: vec4u,
}

// What a team of sixteen threads is to finish. Those beyond the tile repeat its last row.
struct Share {
    row: u32,
    is_wanted: bool,
    // The row's place in the tile, the workgroup's first column, and the norm's factor.
    place: u32,
    first_column: u32,
    factor: f32,
}

@group(0) @binding(10) var<storage> inputs: array<Block>; // [row][INPUTS / 64]
@group(0) @binding(11) var<storage> panels: array<vec4u>; // [panel][INPUTS / 4][32][4], int8
@group(0) @binding(12) var<storage> scales: array<vec4f>; // [panel][32]

var<workgroup> partial: array<vec4f, PARTIALS>;

fn load_step(at: u32) -> Step {
    return Step(panels[at], panels[at + 8], panels[at + 16], panels[at + 24]);
}

fn word_products(weights: vec4u, word: u32) -> vec4i {
    return vec4i(
        dot4I8Packed(weights.x, word),
        dot4I8Packed(weights.y, word),
        dot4I8Packed(weights.z, word),
        dot4I8Packed(weights.w, word),
    );
}

fn step_products(w: Step, x: vec4u) -> vec4i {
    return word_products(w.a, x.x) + word_products(w.b, x.y) + word_products(w.c, x.z) + word_products(w.d, x.w);
}

fn multiply(group: vec3u, thread: u32) -> Share {
    let first = span.first + group.x * TILE;
    let count = min(TILE, span.end - first);
    let blocks = INPUTS / 64;
    let column = group.y * COLUMNS + thread % COLUMNS;
    for (var place = 0u; place < count; place++) {
        partial[place * THREADS + thread] = vec4f();
    }
    for (var block = thread / COLUMNS; block < blocks; block += THREADS / COLUMNS) {
        let at = (column / 8 * blocks + block) * 128 + column % 8;
        let a = load_step(at);
        let b = load_step(at + 32);
        let c = load_step(at + 64);
        let d = load_step(at + 96);
        for (var place = 0u; place < count; place++) {
            let x = inputs[(first + place) * blocks + block];
            let sums = step_products(a, x.steps[0]) + step_products(b, x.steps[1])
                + step_products(c, x.steps[2]) + step_products(d, x.steps[3]);
            partial[place * THREADS + thread] = fma(vec4f(sums), vec4f(x.unit), partial[place * THREADS + thread]);
        }
    }
    workgroupBarrier();

    let place = min(thread / 16, count - 1);
    var factor = 1f;
    if NORMALISE {
        var squares = 0f;
        for (var block = thread % 16; block < blocks; block += 16) {
            squares += inputs[(first + place) * blocks + block].squares;
        }
        factor = inverseSqrt(team_sum(vec4f(squares), thread).x / f32(INPUTS) + EPSILON);
    }
    return Share(first + place, thread / 16 < count, place, group.y * COLUMNS, factor);
}

// The four products at one of the workgroup's columns.
fn products(share: Share, column: u32) -> vec4f {
    var sum = vec4f();
    for (var thread = column; thread < THREADS; thread += COLUMNS) {
        sum += partial[share.place * THREADS + thread];
    }
    return sum * scales[share.first_column + column] * share.factor;
}

