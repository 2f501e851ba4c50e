// What all kernels share: the model's shape, and the description of a pass.

override HIDDEN: u32;
override HEADS: u32;
override KV_HEADS: u32;
override HEAD_DIM: u32;
override VOCABULARY: u32;
override EPSILON: f32;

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
    token: u32,
    slot: u32,
    seen: u32,
    first_gap: Gap,
    second_gap: Gap,
}

// Where a head starts among a row's queries, keys and values.
fn head_start(row: u32, head: u32) -> u32 {
    return (row * (HEADS + 2 * KV_HEADS) + head) * HEAD_DIM;
}

// Where a slot's key starts in the cache, in pairs of halves. Its value follows.
fn cache_start(slot: u32, kv_head: u32) -> u32 {
    return (slot * KV_HEADS + kv_head) * HEAD_DIM;
}

// Turns `pair` by the angle whose cosine and sine are `by`.
fn turn(pair: vec2f, by: vec2f) -> vec2f {
    return vec2f(pair.x * by.x - pair.y * by.y, pair.y * by.x + pair.x * by.y);
}

fn widen(halves: vec2u) -> vec4f {
    return vec4f(unpack2x16float(halves.x), unpack2x16float(halves.y));
}
