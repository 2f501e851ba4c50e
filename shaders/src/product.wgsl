// A workgroup takes a panel of 32 outputs and a tile of 8 rows. Eight threads span the panel, so
// their loads are contiguous, and sixteen such teams share out the inputs. The sums are integers:
// the result does not depend on how the work is split.

override INPUTS: u32;
// The width of `result`, and whether to add to it, or to write `silu(gate) * value` to it.
override WIDTH: u32;
override ADD: bool;
override GATED: bool;

@group(0) @binding(0) var<uniform> span: Span;
@group(0) @binding(1) var<storage> inputs: array<vec4u>;             // [row][INPUTS], int8
@group(0) @binding(2) var<storage> factors: array<f32>;              // [row]
@group(0) @binding(3) var<storage> panels: array<vec4u>;             // [panel][INPUTS / 4][32][4], int8
@group(0) @binding(4) var<storage> scales: array<vec4f>;             // [panel][32]
@group(0) @binding(5) var<storage, read_write> result: array<vec4f>; // [row][WIDTH]

const TILE = 8u;
const TEAMS = 16u;

var<workgroup> partial: array<array<array<vec4i, 8>, TILE>, TEAMS>;

// One word of inputs against that word of four outputs.
fn dots(weights: vec4u, word: u32) -> vec4i {
    return vec4i(
        dot4I8Packed(weights.x, word),
        dot4I8Packed(weights.y, word),
        dot4I8Packed(weights.z, word),
        dot4I8Packed(weights.w, word),
    );
}

// Tiles of one panel are neighbours in the grid, so its weights come from memory once.
@compute @workgroup_size(8, TEAMS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let first = span.first + group.x * TILE;
    let panel = group.y;
    let steps = INPUTS / 16;
    var sums = array<vec4i, TILE>();
    for (var step = thread.y; step < steps; step += TEAMS) {
        let start = (panel * steps + step) * 32 + thread.x;
        let w = array(panels[start], panels[start + 8], panels[start + 16], panels[start + 24]);
        for (var row = 0u; row < TILE; row++) {
            let x = inputs[min(first + row, span.end - 1) * steps + step];
            sums[row] += dots(w[0], x.x) + dots(w[1], x.y) + dots(w[2], x.z) + dots(w[3], x.w);
        }
    }
    for (var row = 0u; row < TILE; row++) {
        partial[thread.y][row][thread.x] = sums[row];
    }
    workgroupBarrier();

    // A thread finishes four outputs of each half of the panel: a gate, and the value that it gates.
    let row = first + thread.y;
    if thread.x >= 4 || thread.y >= TILE || row >= span.end {
        return;
    }
    var halves = array<vec4i, 2>();
    for (var team = 0u; team < TEAMS; team++) {
        halves[0] += partial[team][thread.y][thread.x];
        halves[1] += partial[team][thread.y][thread.x + 4];
    }
    let column = panel * 8 + thread.x;
    var low = vec4f(halves[0]) * scales[column] * factors[row];
    var high = vec4f(halves[1]) * scales[column + 4] * factors[row];
    if GATED {
        result[row * WIDTH / 4 + panel * 4 + thread.x] = low * high / (1 + exp(min(-low, vec4f(80))));
        return;
    }
    let at = row * WIDTH / 4 + column;
    if ADD {
        low += result[at];
        high += result[at + 4];
    }
    result[at] = low;
    result[at + 4] = high;
}
