// A workgroup a logit: the final norm, and one row of the output table in half precision.

// Scores every token after the row of the first read, in place of each read's own token.
override EVERY_TOKEN: bool;

struct Read {
    row: u32,
    token: u32,
}

@group(0) @binding(0) var<storage> reads: array<Read>;
@group(0) @binding(1) var<storage> residual: array<vec4f>;         // [row][HIDDEN]
@group(0) @binding(2) var<storage> gain: array<vec4f>;             // [HIDDEN]
@group(0) @binding(3) var<storage> table: array<vec2u>;            // [token][HIDDEN], halves
@group(0) @binding(4) var<storage, read_write> logits: array<f32>; // [read] or [token]

const THREADS = 64u;

// Each thread's part of the product, and of the state's sum of squares.
var<workgroup> parts: array<vec2f, THREADS>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = group.y * groups.x + group.x;
    let asked = reads[select(index, 0, EVERY_TOKEN)];
    let token = select(asked.token, index, EVERY_TOKEN);
    if token >= VOCABULARY {
        return;
    }
    let width = HIDDEN / 4;
    var part = vec2f();
    for (var i = thread; i < width; i += THREADS) {
        let state = residual[asked.row * width + i];
        part += vec2f(dot(state * gain[i], widen(table[token * width + i])), dot(state, state));
    }
    parts[thread] = part;
    workgroupBarrier();
    if thread == 0 {
        for (var other = 1u; other < THREADS; other++) {
            part += parts[other];
        }
        logits[index] = part.x * inverseSqrt(part.y / f32(HIDDEN) + EPSILON);
    }
}
