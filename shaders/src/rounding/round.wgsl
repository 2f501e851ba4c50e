// Rounds ROWS rows to int8, with one scale each, after the matrix's gain and a 64-wide Hadamard rotation.
//
// A task is sixteen values, and a thread has one in each turn. The rotation is three of width four: two within a
// task, and one across four neighbours. Nothing is summed in an order that depends on ROWS or THREADS.

const TASKS = ROWS * STEPS;
const TURNS = (TASKS + THREADS - 1) / THREADS;
// Adding this to a small float leaves its nearest whole number in the lowest bits.
const ROUNDER = 12582912f;

@group(0) @binding(0) var<storage> floats: array<vec4f>; // [row][INPUTS]
@group(0) @binding(1) var<storage> gain: array<vec4f>;   // [INPUTS]

// The bits of each row's largest size, which are in the same order as the sizes.
var<workgroup> peaks: array<atomic<u32>, ROWS>;
var<workgroup> squares: array<f32, TASKS>;

fn rotate_columns(m: mat4x4f) -> mat4x4f {
    let a = m[0] + m[1];
    let b = m[0] - m[1];
    let c = m[2] + m[3];
    let d = m[2] - m[3];
    return mat4x4f(a + c, b + d, a - c, b - d);
}

// With `fma` spelled out, a compiler has no choice that could differ between two kernels.
fn gain_and_rotate(values: vec4f, gains: vec4f) -> vec4f {
    let odd = values.yw * gains.yw;
    let pairs = fma(values.xxzz, gains.xxzz, vec4f(odd.x, -odd.x, odd.y, -odd.y));
    return pairs.xyxy + vec4f(pairs.zw, -pairs.zw);
}

// Of its 64 values, a task takes every fourth vector, so that neighbours read neighbouring memory.
fn begin_task(first: u32, task: u32) -> mat4x4f {
    let own = min(task, TASKS - 1);
    let column = own % STEPS / 4 * 16 + own % 4;
    let at = (first + own / STEPS) * (INPUTS / 4) + column;
    let m = mat4x4f(floats[at], floats[at + 4], floats[at + 8], floats[at + 12]);
    let g = mat4x4f(gain[column], gain[column + 4], gain[column + 8], gain[column + 12]);
    if IS_NORMALISED && task < TASKS {
        let sum = fma(m[3], m[3], fma(m[2], m[2], fma(m[1], m[1], m[0] * m[0])));
        squares[task] = (sum.x + sum.y) + (sum.z + sum.w);
    }
    return rotate_columns(mat4x4f(
        gain_and_rotate(m[0], g[0]),
        gain_and_rotate(m[1], g[1]),
        gain_and_rotate(m[2], g[2]),
        gain_and_rotate(m[3], g[3]),
    ));
}

// Afterwards a task holds sixteen consecutive values. Every thread must call this.
fn finish_task(own: mat4x4f, task: u32, thread: u32) -> mat4x4f {
    exchanged[thread] = bitcast<vec4i>(own[0]);
    exchanged[PLANE + thread] = bitcast<vec4i>(own[1]);
    exchanged[2 * PLANE + thread] = bitcast<vec4i>(own[2]);
    exchanged[3 * PLANE + thread] = bitcast<vec4i>(own[3]);
    workgroupBarrier();
    let at = thread % 4 * PLANE + thread / 4 * 4;
    let m = rotate_columns(mat4x4f(
        bitcast<vec4f>(exchanged[at]),
        bitcast<vec4f>(exchanged[at + 1]),
        bitcast<vec4f>(exchanged[at + 2]),
        bitcast<vec4f>(exchanged[at + 3]),
    ));
    if task < TASKS {
        let sizes = max(max(abs(m[0]), abs(m[1])), max(abs(m[2]), abs(m[3])));
        atomicMax(&peaks[task / STEPS], bitcast<u32>(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w))));
    }
    workgroupBarrier();
    return m;
}

fn peak_of(place: u32) -> f32 {
    return max(bitcast<f32>(atomicLoad(&peaks[place])), 1e-30);
}

fn to_bytes(values: vec4f, factor: f32) -> u32 {
    return pack4xU8(bitcast<vec4u>(fma(values, vec4f(factor), vec4f(ROUNDER))));
}

fn norm_of(place: u32) -> f32 {
    if !IS_NORMALISED {
        return 1;
    }
    var sum = vec4f();
    for (var at = place * STEPS; at < (place + 1) * STEPS; at += 4) {
        sum += vec4f(squares[at], squares[at + 1], squares[at + 2], squares[at + 3]);
    }
    return inverseSqrt(fma((sum.x + sum.y) + (sum.z + sum.w), 1 / f32(INPUTS), EPSILON));
}

// Every thread must call this.
fn round_rows(first: u32, thread: u32) {
    if thread < ROWS {
        atomicStore(&peaks[thread], 0);
    }
    var held: array<mat4x4f, TURNS>;
    for (var turn = 0u; turn < TURNS; turn++) {
        held[turn] = begin_task(first, turn * THREADS + thread);
    }
    for (var turn = 0u; turn < TURNS; turn++) {
        held[turn] = finish_task(held[turn], turn * THREADS + thread, thread);
    }
    for (var turn = 0u; turn < TURNS; turn++) {
        let task = turn * THREADS + thread;
        if task < TASKS {
            let m = held[turn];
            let factor = 127 / peak_of(task / STEPS);
            let bytes = vec4u(to_bytes(m[0], factor), to_bytes(m[1], factor), to_bytes(m[2], factor), to_bytes(m[3], factor));
            keep_step(bytes, first, task);
        }
    }
    if thread < ROWS {
        keep_unit(peak_of(thread) * norm_of(thread) * (1 / 127f), first + thread);
    }
}
