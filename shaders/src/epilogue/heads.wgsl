// Turns queries and keys by their position, and writes keys and values to the cache.
//
// A column of a head that turns has two dimensions of its first half, and then their partners of the second.
// Queries and keys stay in that order, which changes no score.

// The place of a row that only fills up a tile.
const NOWHERE = 0xffffffffu;

@group(0) @binding(20) var<storage> places: array<u32>;                // [row], a slot of the cache
@group(0) @binding(21) var<storage> angles: array<vec4f>;              // [row][FOURS], two cosines and their sines
@group(0) @binding(22) var<storage, read_write> queries: array<vec4f>; // [row][HEADS][FOURS]
@group(0) @binding(23) var<storage, read_write> cache: array<vec2u>;   // [slot][KV_HEADS][key, value][FOURS], halves

fn deliver(values: vec4f, row: u32, column: u32) {
    let place = places[row];
    let head = column / FOURS;
    let is_value = head >= HEADS + KV_HEADS;
    var turned = values;
    if IS_ROTARY && !is_value {
        let angle = angles[row * FOURS + column % FOURS];
        turned = fma(values, angle.xyxy, vec4f(-values.zw, values.xy) * angle.zwzw);
    }
    if head < HEADS {
        queries[row * HEADS * FOURS + column] = turned * QUERY_SCALE;
    } else if place != NOWHERE {
        let entry = (place * KV_HEADS + (head - HEADS) % KV_HEADS) * 2 + u32(is_value);
        let limited = clamp(turned, vec4f(-65504), vec4f(65504));
        cache[entry * FOURS + column % FOURS] = vec2u(pack2x16float(limited.xy), pack2x16float(limited.zw));
    }
}
