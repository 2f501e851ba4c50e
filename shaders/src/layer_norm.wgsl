// Replaces each row of the residual stream by its layer norm. Grid: rows.

const WIDTH = HIDDEN / 4;

@group(0) @binding(0) var<storage> norm: array<vec4f>;                  // [weights, biases][HIDDEN]
@group(0) @binding(20) var<storage, read_write> residual: array<vec4f>; // [row][HIDDEN]

var<workgroup> sums: array<f32, THREADS>;

// The mean over the row, given the sum of a thread's own columns. Every thread must call this.
fn mean_of(own: vec4f, thread: u32) -> f32 {
    sums[thread] = own.x + own.y + own.z + own.w;
    workgroupBarrier();
    var sum = 0f;
    for (var at = 0u; at < THREADS; at += 4) {
        sum += sums[at] + sums[at + 1] + sums[at + 2] + sums[at + 3];
    }
    workgroupBarrier();
    return sum / f32(HIDDEN);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first = group.x * WIDTH;
    var sum = vec4f();
    for (var column = thread; column < WIDTH; column += THREADS) {
        sum += residual[first + column];
    }
    let mean = mean_of(sum, thread);
    var squares = vec4f();
    for (var column = thread; column < WIDTH; column += THREADS) {
        let centred = residual[first + column] - mean;
        squares += centred * centred;
    }
    let factor = inverseSqrt(mean_of(squares, thread) + EPSILON);
    for (var column = thread; column < WIDTH; column += THREADS) {
        residual[first + column] = (residual[first + column] - mean) * factor * norm[column] + norm[WIDTH + column];
    }
}
