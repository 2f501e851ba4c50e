// Takes each head of the queries and keys through an RMS norm, and delivers all heads. Grid: rows, heads.

@group(0) @binding(0) var<storage> heads: array<vec4f>; // [row][HEADS + 2 * KV_HEADS][FOURS]
@group(0) @binding(1) var<storage> norms: array<vec4f>; // [query, key][FOURS]

var<workgroup> squares: array<f32, FOURS>;

@compute @workgroup_size(FOURS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let column = group.y * FOURS + thread;
    var values = heads[group.x * (HEADS + 2 * KV_HEADS) * FOURS + column];
    squares[thread] = dot(values, values);
    workgroupBarrier();
    if group.y < HEADS + KV_HEADS {
        var sum = 0f;
        for (var at = 0u; at < FOURS; at += 4) {
            sum += squares[at] + squares[at + 1] + squares[at + 2] + squares[at + 3];
        }
        values *= inverseSqrt(sum / f32(4 * FOURS) + EPSILON) * norms[select(0, FOURS, group.y >= HEADS) + thread];
    }
    deliver(values, group.x, column);
}
