// The product for many rows, which is bound by arithmetic. A workgroup has a tile of 32, 64 or 128 ROWS by 64 outputs.
// It multiplies 64 inputs at a time from its own memory, and meanwhile fetches the next. Grid: rows, columns.
//
// A thread keeps one column of four rows in registers, or of eight in the tallest tile. They are TEAMS apart.

const TEAMS = THREADS / 16;
const IS_TALL = ROWS > 4 * TEAMS;
// The lowest tile has half as many threads as it has weights to fetch.
const IS_LOW = THREADS < 256;

// A thread's part of the next 64 inputs.
struct Fetched {
    inputs: vec4u,
    more_inputs: vec4u,
    weights: vec4u,
    more_weights: vec4u,
}

var<workgroup> tile_inputs: array<vec4u, 4 * ROWS>; // [row][step]
var<workgroup> tile_weights: array<vec4u, 256>;     // [word][column]

fn fetch(first: u32, column: u32, nth: u32, thread: u32) -> Fetched {
    var fetched = Fetched();
    fetched.inputs = inputs_at(first + thread / 4, nth + thread % 4);
    if IS_TALL {
        fetched.more_inputs = inputs_at(first + (THREADS + thread) / 4, nth + thread % 4);
    }
    fetched.weights = weights_at(column, 4 * nth + thread / 16);
    if IS_LOW {
        fetched.more_weights = weights_at(column, 4 * nth + TEAMS + thread / 16);
    }
    return fetched;
}

fn add_rows(sums: Sums, row: u32, nth: u32, thread: u32) -> Sums {
    let at = 64 * nth + thread % 16;
    let weights = Weights(tile_weights[at], tile_weights[at + 16], tile_weights[at + 32], tile_weights[at + 48]);
    return Sums(
        add_step(sums.a, weights, tile_inputs[4 * row + nth]),
        add_step(sums.b, weights, tile_inputs[4 * (row + TEAMS) + nth]),
        add_step(sums.c, weights, tile_inputs[4 * (row + 2 * TEAMS) + nth]),
        add_step(sums.d, weights, tile_inputs[4 * (row + 3 * TEAMS) + nth]),
    );
}

fn finish_rows(sums: Sums, factors: Column, row: u32, column: u32) {
    finish(sums.a, factors, row, column);
    finish(sums.b, factors, row + TEAMS, column);
    finish(sums.c, factors, row + 2 * TEAMS, column);
    finish(sums.d, factors, row + 3 * TEAMS, column);
}

var<private> upper: Sums;
var<private> lower: Sums;

fn multiply(nth: u32, thread: u32) {
    upper = add_rows(upper, thread / 16, nth, thread);
    if IS_TALL {
        lower = add_rows(lower, 4 * TEAMS + thread / 16, nth, thread);
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first = group.x * ROWS;
    let column = group.y * 16 + thread % 16;
    var ahead = fetch(first, column, 0, thread);
    for (var nth = 0u; nth < STEPS; nth += 4) {
        tile_inputs[thread] = ahead.inputs;
        if IS_TALL {
            tile_inputs[THREADS + thread] = ahead.more_inputs;
        }
        tile_weights[thread] = ahead.weights;
        if IS_LOW {
            tile_weights[THREADS + thread] = ahead.more_weights;
        }
        workgroupBarrier();
        ahead = fetch(first, column, min(nth + 4, STEPS - 4), thread);
        multiply(0, thread);
        multiply(1, thread);
        multiply(2, thread);
        multiply(3, thread);
        workgroupBarrier();
    }
    let factors = columns[column];
    finish_rows(upper, factors, first + thread / 16, column);
    if IS_TALL {
        finish_rows(lower, factors, first + 4 * TEAMS + thread / 16, column);
    }
}
