// A workgroup for each 1,024 columns of each row.

@group(0) @binding(30) var<storage> residual: array<vec4f>; // [row][HIDDEN]

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation) {
    let thread = thread_of(invocation);
    let row = span.first + invocation.group.x;
    let width = HIDDEN / 4;
    let own = invocation.group.y * THREADS + thread;
    let column = min(own, width - 1);
    quantize(residual[row * width + column], row, column, width, own < width, thread);
}
