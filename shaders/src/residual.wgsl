// A workgroup for each 64 outputs of each tile.

@group(0) @binding(30) var<storage, read_write> residual: array<vec4f>; // [row][HIDDEN]

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation) {
    let thread = thread_of(invocation);
    let share = multiply(invocation.group, thread);
    let column = share.first_column + thread % 16;
    var sum = vec4f();
    if share.is_wanted {
        let at = share.row * HIDDEN / 4 + column;
        sum = residual[at] + products(share, thread % 16);
        residual[at] = sum;
    }
    quantize(sum, share.row, column, HIDDEN / 4, share.is_wanted, thread);
}
