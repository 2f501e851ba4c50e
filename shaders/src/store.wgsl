// A workgroup for each key-value head of each row.

@group(0) @binding(0) var<storage> rows: array<Row>;
@group(0) @binding(1) var<storage> turns: array<f32>;             // [row][cosines, sines]
@group(0) @binding(2) var<storage> qkv: array<f32>;               // [row][head][HEAD_DIM]
@group(0) @binding(3) var<storage, read_write> cache: array<u32>; // [slot][head][key, value], halves

fn narrow(pair: vec2f) -> u32 {
    return pack2x16float(clamp(pair, vec2f(-65504), vec2f(65504)));
}

// A key is kept as the pairs that turn together; queries are read in the same order.
@compute @workgroup_size(64)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) pair: u32) {
    let row = group.y;
    let pairs = HEAD_DIM / 2;
    if pair >= pairs {
        return;
    }
    let key = head_start(row, HEADS + group.x) + pair;
    let value = head_start(row, HEADS + KV_HEADS + group.x) + 2 * pair;
    let by = vec2f(turns[row * HEAD_DIM + pair], turns[row * HEAD_DIM + pairs + pair]);
    let at = cache_start(rows[row].slot, group.x) + pair;
    cache[at] = narrow(turn(vec2f(qkv[key], qkv[key + pairs]), by));
    cache[at + pairs] = narrow(vec2f(qkv[value], qkv[value + 1]));
}
