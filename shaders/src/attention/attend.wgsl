// Attention of up to sixteen queries to one part of their slots. A query is one head of one row. The queries share
// their keys and values, which pass through the workgroup's memory 64 slots at a time. Grid: tiles, KV_HEADS, parts.

const CHUNK = 64u;
const SHARING = HEADS / KV_HEADS;
// A spare place after each slot spreads the slots over the memory's banks.
const STRIDE = FOURS + 1;

// Queries of neighbouring rows that see the same slots, up to a number of their own.
struct Tile {
    // The `nth` slot is `nth` plus the shift that follows the last bound that it has reached.
    shifts: vec4u,
    bounds: vec3u,
    first_page: u32,
    // Queries count through the heads that share a key, and then through the rows.
    first: u32,
    count: u32,
    seen: u32,
    // For an encoder: the row at which the text starts.
    origin: u32,
}

// A quarter of one key or value, of which a narrow head fills only the start.
struct Quarter {
    a: vec4u,
    b: vec4u,
    c: vec4u,
    d: vec4u,
}

@group(0) @binding(0) var<storage> tiles: array<Tile>;
@group(0) @binding(1) var<storage> rows: array<Row>;
@group(0) @binding(2) var<storage> pages: array<u32>;     // where each PAGE slots lie in the cache
@group(0) @binding(3) var<storage> queries: array<vec4f>; // [row][HEADS][FOURS]
@group(0) @binding(4) var<storage> cache: array<vec4u>;   // [slot][KV_HEADS][key, value][FOURS / 2], halves
@group(0) @binding(5) var<storage> biases: array<f32>;    // [HEADS][DISTANCES], by the key's distance from the query
@group(0) @binding(20) var<storage, read_write> attended: array<vec4f>; // [row][HEADS][FOURS]
@group(0) @binding(21) var<storage, read_write> parts: array<vec4f>;

var<workgroup> own_queries: array<vec4f, 16 * FOURS>;
// The chunk's keys, and then its values.
var<workgroup> staged: array<vec2u, CHUNK * STRIDE>;
// First scores as [query / 4][slot], then weights as [query][slot % 16].
var<workgroup> scores: array<vec4f, THREADS>;
var<workgroup> highest: array<f32, THREADS>;

// Four threads fetch each slot. Those past the last repeat it, so nothing is read that the tile does not see.
fn key_start(tile: Tile, start: u32, kv_head: u32, thread: u32) -> u32 {
    let nth = min(start + thread / 4, tile.seen - 1);
    let early = select(tile.shifts.x, tile.shifts.y, nth >= tile.bounds.x);
    let late = select(tile.shifts.z, tile.shifts.w, nth >= tile.bounds.z);
    let slot = nth + select(early, late, nth >= tile.bounds.y);
    let place = pages[tile.first_page + slot / PAGE] * PAGE + slot % PAGE;
    return (place * KV_HEADS + kv_head) * FOURS + thread % 4;
}

fn fetch(at: u32) -> Quarter {
    var quarter = Quarter();
    quarter.a = cache[at];
    if FOURS > 8 {
        quarter.b = cache[at + 4];
    }
    if FOURS > 16 {
        quarter.c = cache[at + 8];
        quarter.d = cache[at + 12];
    }
    return quarter;
}

fn stage_eight(halves: vec4u, at: u32) {
    staged[at] = halves.xy;
    staged[at + 1] = halves.zw;
}

fn stage(quarter: Quarter, thread: u32) {
    let at = thread / 4 * STRIDE + thread % 4 * 2;
    stage_eight(quarter.a, at);
    if FOURS > 8 {
        stage_eight(quarter.b, at + 8);
    }
    if FOURS > 16 {
        stage_eight(quarter.c, at + 16);
        stage_eight(quarter.d, at + 24);
    }
}

fn staged_at(slot: u32, four: u32) -> vec4f {
    let halves = staged[slot * STRIDE + four];
    return vec4f(unpack2x16float(halves.x), unpack2x16float(halves.y));
}

fn total_of(values: vec4f) -> f32 {
    return (values.x + values.y) + (values.z + values.w);
}

fn largest_of(values: vec4f) -> f32 {
    return max(max(values.x, values.y), max(values.z, values.w));
}

// One key against the four queries from `query` on.
fn score(slot: u32, query: u32) -> vec4f {
    var sums = mat4x4f();
    for (var four = 0u; four < FOURS; four++) {
        let key = staged_at(slot, four);
        let at = query * FOURS + four;
        sums = mat4x4f(
            fma(key, own_queries[at], sums[0]),
            fma(key, own_queries[at + FOURS], sums[1]),
            fma(key, own_queries[at + 2 * FOURS], sums[2]),
            fma(key, own_queries[at + 3 * FOURS], sums[3]),
        );
    }
    return vec4f(total_of(sums[0]), total_of(sums[1]), total_of(sums[2]), total_of(sums[3]));
}

fn four_highest(at: u32) -> vec4f {
    return vec4f(highest[at], highest[at + 1], highest[at + 2], highest[at + 3]);
}

// Adds the values of `slot` and of those 16, 32 and 48 after it.
fn add_values(sum: vec4f, weights: vec4f, slot: u32, four: u32) -> vec4f {
    let half_way = fma(staged_at(slot + 16, four), weights.yyyy, fma(staged_at(slot, four), weights.xxxx, sum));
    return fma(staged_at(slot + 48, four), weights.wwww, fma(staged_at(slot + 32, four), weights.zzzz, half_way));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let tile = tiles[group.x];
    let begin = group.z * PART;
    let end = min(begin + PART, tile.seen);
    var key = key_start(tile, begin, group.y, thread);
    var keys = fetch(key);
    var values = fetch(key + FOURS / 2);

    // Sixteen threads have a query. Each weighs four slots of a chunk, and sums four dimensions, or eight of a wide head.
    let own = thread / 16;
    let lane = thread % 16;
    let is_wanted = own < tile.count;
    let query = tile.first + min(own, tile.count - 1);
    let head = group.y * SHARING + query % SHARING;
    let row = rows[query / SHARING];
    let query_start = (query / SHARING * HEADS + head) * FOURS;
    for (var four = lane; four < FOURS; four += 16) {
        own_queries[own * FOURS + four] = queries[query_start + four];
    }

    var peak = HIDDEN_SCORE;
    var totals = vec4f();
    var low = vec4f();
    var high = vec4f();
    for (var start = begin; start < end; start += CHUNK) {
        let has_next = start + CHUNK < end;
        stage(keys, thread);
        if has_next {
            key = key_start(tile, start + CHUNK, group.y, thread);
            keys = fetch(key);
        }
        workgroupBarrier();

        if thread / CHUNK * 4 < tile.count {
            scores[thread] = score(thread % CHUNK, thread / CHUNK * 4);
        }
        workgroupBarrier();

        stage(values, thread);
        if has_next {
            values = fetch(key + FOURS / 2);
        }
        let nth = start + lane + vec4u(0, 16, 32, 48);
        let is_seen = nth < vec4u(row.seen);
        var own_scores = vec4f(HIDDEN_SCORE);
        if is_wanted {
            let at = own / 4 * CHUNK + lane;
            let part = own % 4;
            var found = vec4f(scores[at][part], scores[at + 16][part], scores[at + 32][part], scores[at + 48][part]);
            if DISTANCES > 0 {
                let place = head * DISTANCES + NO_DISTANCE + min(nth, vec4u(row.seen - 1)) - (query - tile.origin);
                found += vec4f(biases[place.x], biases[place.y], biases[place.z], biases[place.w]);
            }
            own_scores = select(own_scores, found, is_seen);
        }
        highest[thread] = largest_of(own_scores);
        workgroupBarrier();

        let team = own * 16;
        let early = max(four_highest(team), four_highest(team + 4));
        let higher = max(peak, largest_of(max(early, max(four_highest(team + 8), four_highest(team + 12)))));
        // A chunk of which a row sees nothing must leave its sums exactly as they are.
        let fading = select(exp2(peak - higher), 1, higher == peak);
        scores[thread] = select(vec4f(), exp2(own_scores - higher), is_seen);
        peak = higher;
        workgroupBarrier();

        if is_wanted && lane < FOURS {
            totals *= fading;
            low *= fading;
            high *= fading;
            for (var slot = 0u; slot < 16; slot++) {
                let weights = scores[team + slot];
                totals += weights;
                low = add_values(low, weights, slot, lane);
                if FOURS > 16 {
                    high = add_values(high, weights, slot, lane + 16);
                }
            }
        }
        workgroupBarrier();
    }

    if !is_wanted || lane >= FOURS || begin >= row.seen {
        return;
    }
    let total = total_of(totals);
    if row.seen <= PART {
        attended[query_start + lane] = low / total;
        if FOURS > 16 {
            attended[query_start + lane + 16] = high / total;
        }
        return;
    }
    let at = part_start(row, group.z, head);
    parts[at + lane] = low;
    if FOURS > 16 {
        parts[at + lane + 16] = high;
    }
    if lane == 0 {
        parts[at + FOURS] = vec4f(peak, total, 0, 0);
    }
}
