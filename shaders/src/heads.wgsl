// A workgroup for each head of each tile: the query heads, then the keys', then the values'.

override HAS_BIAS: bool;
override HAS_HEAD_NORMS: bool;
override QUERY_SCALE: f32;

@group(0) @binding(30) var<storage> extras: array<vec4f>;              // the bias, or both norms' weights
@group(0) @binding(31) var<storage> rows: array<Row>;
@group(0) @binding(32) var<storage> rope_table: array<vec4f>;               // [row][cosines, sines]
@group(0) @binding(33) var<storage, read_write> queries: array<vec4f>; // [row][HEADS][HEAD_DIM]
@group(0) @binding(34) var<storage, read_write> cache: array<vec2u>;   // [slot][head][key, value], halves

fn narrow(values: vec4f) -> vec2u {
    let limited = clamp(values, vec4f(-65504), vec4f(65504));
    return vec2u(pack2x16float(limited.xy), pack2x16float(limited.zw));
}

// A thread finishes four dimensions of each half of the head, since those turn together.
@compute @workgroup_size(THREADS)
fn main(invocation: Invocation) {
    let thread = thread_of(invocation);
    let share = multiply(invocation.group, thread);
    let head = invocation.group.y;
    let half = COLUMNS / 2;
    let lane = thread % half;
    let is_first = thread % 16 < half;
    let is_value = head >= HEADS + KV_HEADS;
    var low = products(share, lane);
    var high = products(share, half + lane);
    if HAS_BIAS {
        low += extras[share.first_column + lane];
        high += extras[share.first_column + half + lane];
    }
    if HAS_HEAD_NORMS {
        let squares = team_sum(vec4f(select(0, dot(low, low) + dot(high, high), is_first)), thread).x;
        if !is_value {
            let factor = inverseSqrt(squares / f32(HEAD_DIM) + EPSILON);
            let weights = select(0, COLUMNS, head >= HEADS) + lane;
            low *= factor * extras[weights];
            high *= factor * extras[weights + half];
        }
    }
    if !share.is_wanted || !is_first {
        return;
    }
    if !is_value {
        let cosines = rope_table[share.row * COLUMNS + lane];
        let sines = rope_table[share.row * COLUMNS + half + lane];
        let rotated = low * cosines - high * sines;
        high = high * cosines + low * sines;
        low = rotated;
    }
    if head < HEADS {
        let at = (share.row * HEADS + head) * COLUMNS + lane;
        queries[at] = low * QUERY_SCALE;
        queries[at + half] = high * QUERY_SCALE;
        return;
    }
    let at = cache_start(rows[share.row].slot, (head - HEADS) % KV_HEADS) + select(0, COLUMNS, is_value) + lane;
    cache[at] = narrow(low);
    cache[at + half] = narrow(high);
}
