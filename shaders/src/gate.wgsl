// A workgroup for each four panels of each tile. A panel has sixteen gates, and then their values.

override INNER: u32;

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation) {
    let thread = thread_of(invocation);
    let share = multiply(invocation.group, thread);
    let lane = thread % 16;
    let gates = products(share, lane / 4 * 8 + lane % 4);
    let values = products(share, lane / 4 * 8 + lane % 4 + 4);
    let inner = gates * values / (1 + exp(min(-gates, vec4f(80))));
    quantize(inner, share.row, share.first_column / 2 + lane, INNER / 4, share.is_wanted, thread);
}
