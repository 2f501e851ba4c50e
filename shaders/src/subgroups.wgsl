// Exchanges between threads, for adapters with subgroups.

// The size of the adapter's smallest subgroup.
override SUBGROUP: u32;

struct Invocation {
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

fn thread_of(invocation: Invocation) -> u32 {
    return invocation.subgroup * invocation.size + invocation.lane;
}

// The value of thread `thread ^ distance`. Every thread of the workgroup must call this.
fn exchange(value: vec4f, thread: u32, distance: u32) -> vec4f {
    if distance < SUBGROUP {
        return subgroupShuffleXor(value, distance);
    }
    return exchange_in_memory(value, thread, distance);
}

