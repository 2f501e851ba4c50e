// A workgroup for each row and each four query heads that share their keys and values, which are so
// read once. A vector of scores has one for each head. It takes 256 slots at a time, with a running softmax.

@group(0) @binding(30) var<storage> rows: array<Row>;
@group(0) @binding(31) var<storage> queries: array<vec4f>; // [row][HEADS][HEAD_DIM]
@group(0) @binding(32) var<storage> cache: array<vec2u>;   // [slot][head][key, value], halves

var<workgroup> own_queries: array<mat4x4f, 32>;
var<workgroup> weights: array<vec4f, THREADS>;
var<workgroup> by_team: array<vec4f, 16>;
var<workgroup> sums: array<mat4x4f, THREADS>;

fn widen(halves: vec2u) -> vec4f {
    return vec4f(unpack2x16float(halves.x), unpack2x16float(halves.y));
}

fn skip(slot: u32, gap: Gap) -> u32 {
    return slot + select(0, gap.length, slot >= gap.start);
}

// Where the key of the `nth` slot that a row sees starts in `cache`.
fn key_start(row: Row, nth: u32, kv_head: u32) -> u32 {
    return cache_start(skip(skip(nth, row.first_gap), row.second_gap), kv_head);
}

// Gives each thread of a team one team's `value`, so that a second sum over the team covers the workgroup.
fn transpose_teams(value: vec4f, thread: u32) -> vec4f {
    if thread % 16 == 0 {
        by_team[thread / 16] = value;
    }
    workgroupBarrier();
    return by_team[thread % 16];
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation) {
    let thread = thread_of(invocation);
    let index = span.first + invocation.group.x;
    let row = rows[index];
    let fours = HEAD_DIM / 4;
    let sharing = HEADS / KV_HEADS;
    let parts = (sharing + 3) / 4;
    let kv_head = invocation.group.y / parts;
    let first_head = kv_head * sharing + invocation.group.y % parts * 4;
    let last_head = min(first_head + 3, (kv_head + 1) * sharing - 1);
    if thread < fours {
        let at = (index * HEADS + min(first_head + vec4u(0, 1, 2, 3), vec4u(last_head))) * fours + thread;
        own_queries[thread] = mat4x4f(queries[at.x], queries[at.y], queries[at.z], queries[at.w]);
    }
    workgroupBarrier();

    var peak = vec4f(-1e30);
    var total = vec4f();
    var sum = mat4x4f();
    for (var start = 0u; start < row.seen; start += THREADS) {
        // A thread scores one slot.
        let count = min(THREADS, row.seen - start);
        var score = vec4f(-1e30);
        if thread < count {
            let key = key_start(row, start + thread, kv_head);
            score = vec4f();
            for (var i = 0u; i < fours; i++) {
                score += widen(cache[key + i]) * own_queries[i];
            }
        }
        let higher = max(peak, team_max(transpose_teams(team_max(score, thread), thread), thread));
        let fading = exp2(peak - higher);
        let weight = exp2(score - higher);
        weights[thread] = weight;
        total = total * fading + weight;
        peak = higher;
        workgroupBarrier();

        // Neighbouring threads span one slot's value.
        sum = mat4x4f(sum[0] * fading.x, sum[1] * fading.y, sum[2] * fading.z, sum[3] * fading.w);
        for (var i = thread / fours; i < count; i += THREADS / fours) {
            let value = widen(cache[key_start(row, start + i, kv_head) + fours + thread % fours]);
            let w = weights[i];
            sum += mat4x4f(value * w.x, value * w.y, value * w.z, value * w.w);
        }
    }

    sums[thread] = sum;
    let totals = team_sum(transpose_teams(team_sum(total, thread), thread), thread);
    let head = min(first_head + thread / fours, last_head);
    var attended = vec4f();
    for (var other = thread % fours; other < THREADS; other += fours) {
        attended += sums[other][head - first_head];
    }
    let is_wanted = first_head + thread / fours <= last_head;
    quantize(attended / totals[head - first_head], index, head * fours + thread % fours, HEADS * fours, is_wanted, thread);
}
