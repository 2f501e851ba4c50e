// What `subgroups.wgsl` defines, for adapters without them.

struct Invocation {
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
}

fn thread_of(invocation: Invocation) -> u32 {
    return invocation.thread;
}

fn exchange(value: vec4f, thread: u32, distance: u32) -> vec4f {
    return exchange_in_memory(value, thread, distance);
}

