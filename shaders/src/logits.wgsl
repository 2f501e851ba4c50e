// A workgroup for each 64 tokens. The span has one row.

@group(0) @binding(30) var<storage, read_write> logits: array<vec4f>; // [token]

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation) {
    let thread = thread_of(invocation);
    let share = multiply(invocation.group, thread);
    if share.is_wanted {
        logits[share.first_column + thread % 16] = products(share, thread % 16);
    }
}
