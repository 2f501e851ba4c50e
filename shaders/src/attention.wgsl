// A workgroup for each query head of each row. It takes 128 slots at a time, with a running softmax.

override QUERY_SCALE: f32;

@group(0) @binding(0) var<uniform> span: Span;
@group(0) @binding(1) var<storage> rows: array<Row>;
@group(0) @binding(2) var<storage> turns: array<f32>;                  // [row][cosines, sines]
@group(0) @binding(3) var<storage> qkv: array<f32>;                    // [row][head][HEAD_DIM]
@group(0) @binding(4) var<storage> cache: array<vec2u>;                // [slot][head][key, value], halves
@group(0) @binding(5) var<storage, read_write> attended: array<vec4f>; // [row][HEADS][HEAD_DIM]

const THREADS = 128u;

var<workgroup> query: array<vec2f, 64>;
var<workgroup> scores: array<f32, THREADS>;
var<workgroup> sums: array<vec4f, THREADS>;
var<workgroup> totals: array<f32, THREADS>;
var<workgroup> peaks: array<f32, THREADS>;

fn skip(slot: u32, gap: Gap) -> u32 {
    return slot + select(0, gap.length, slot >= gap.start);
}

// Where the key of the `nth` slot that a row sees starts in `cache`.
fn key_start(row: Row, nth: u32, kv_head: u32) -> u32 {
    return cache_start(skip(skip(nth, row.first_gap), row.second_gap), kv_head) / 2;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let index = span.first + group.y;
    let row = rows[index];
    let kv_head = group.x / (HEADS / KV_HEADS);
    let pairs = HEAD_DIM / 2;
    if thread < pairs {
        let at = head_start(index, group.x) + thread;
        let by = vec2f(turns[index * HEAD_DIM + thread], turns[index * HEAD_DIM + pairs + thread]);
        query[thread] = turn(vec2f(qkv[at], qkv[at + pairs]), by) * QUERY_SCALE;
    }
    workgroupBarrier();

    // For the values, a team of threads spans a head, and each team has a softmax of its own.
    let fours = HEAD_DIM / 4;
    let teams = THREADS / fours;
    let seen = row.seen;
    var peak = -1e30f;
    var total = 0f;
    var sum = vec4f();
    for (var start = 0u; start < seen; start += THREADS) {
        let count = min(THREADS, seen - start);
        if thread < count {
            let key = key_start(row, start + thread, kv_head);
            var score = 0f;
            for (var i = 0u; i < fours; i++) {
                score += dot(vec4f(query[2 * i], query[2 * i + 1]), widen(cache[key + i]));
            }
            scores[thread] = score;
        }
        workgroupBarrier();
        for (var i = thread / fours; i < count; i += teams) {
            let higher = max(peak, scores[i]);
            let weights = exp2(vec2f(peak, scores[i]) - higher);
            let value = widen(cache[key_start(row, start + i, kv_head) + fours + thread % fours]);
            sum = sum * weights.x + value * weights.y;
            total = total * weights.x + weights.y;
            peak = higher;
        }
        workgroupBarrier();
    }

    sums[thread] = sum;
    totals[thread] = total;
    peaks[thread] = peak;
    workgroupBarrier();
    if thread < fours {
        for (var other = thread + fours; other < THREADS; other += fours) {
            let higher = max(peak, peaks[other]);
            let weights = exp2(vec2f(peak, peaks[other]) - higher);
            sum = sum * weights.x + sums[other] * weights.y;
            total = total * weights.x + totals[other] * weights.y;
            peak = higher;
        }
        attended[(index * HEADS + group.x) * fours + thread] = sum / total;
    }
}
