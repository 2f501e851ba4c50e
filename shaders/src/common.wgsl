// What all kernels share: the model's shape, the description of a pass, and sums across threads.

override HIDDEN: u32;
override HEADS: u32;
override KV_HEADS: u32;
override HEAD_DIM: u32;
override EPSILON: f32;

const THREADS = 256u;

// The rows of the pass that a dispatch works on.
struct Span {
    first: u32,
    end: u32,
}

// Slots that a row does not see.
struct Gap {
    start: u32,
    length: u32,
}

// One token of the pass. It sees the first `seen` slots that lie in neither gap.
struct Row {
    slot: u32,
    seen: u32,
    first_gap: Gap,
    second_gap: Gap,
}

@group(0) @binding(0) var<uniform> span: Span;

var<workgroup> offered: array<vec4f, THREADS>;

// Where a slot's key starts in the cache, in fours of halves. Its value follows.
fn cache_start(slot: u32, kv_head: u32) -> u32 {
    return (slot * KV_HEADS + kv_head) * HEAD_DIM / 2;
}

fn exchange_in_memory(value: vec4f, thread: u32, distance: u32) -> vec4f {
    offered[thread] = value;
    workgroupBarrier();
    let other = offered[thread ^ distance];
    workgroupBarrier();
    return other;
}

fn add_across(value: vec4f, thread: u32, distance: u32) -> vec4f {
    return value + exchange(value, thread, distance);
}

// The sum over a thread's team of sixteen neighbours.
fn team_sum(value: vec4f, thread: u32) -> vec4f {
    return add_across(add_across(add_across(add_across(value, thread, 1), thread, 2), thread, 4), thread, 8);
}

fn max_across(value: vec4f, thread: u32, distance: u32) -> vec4f {
    return max(value, exchange(value, thread, distance));
}

fn team_max(value: vec4f, thread: u32) -> vec4f {
    return max_across(max_across(max_across(max_across(value, thread, 1), thread, 2), thread, 4), thread, 8);
}

