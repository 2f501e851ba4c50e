// Joins the parts of the rows that have several. A thread has four dimensions of a head. Grid: rows, columns.

@group(0) @binding(0) var<storage> rows: array<Row>;
@group(0) @binding(1) var<storage> parts: array<vec4f>;
@group(0) @binding(20) var<storage, read_write> attended: array<vec4f>; // [row][HEADS][FOURS]

fn four_parts(at: vec4u) -> mat4x4f {
    return mat4x4f(parts[at.x], parts[at.y], parts[at.z], parts[at.w]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let row = rows[group.x];
    let column = group.y * THREADS + thread;
    if row.seen <= PART || column >= HEADS * FOURS {
        return;
    }
    let count = (row.seen + PART - 1) / PART;
    let first = part_start(row, 0, column / FOURS);
    var peak = HIDDEN_SCORE;
    var total = 0f;
    var sum = vec4f();
    // Four at a time, so that their ways from memory overlap.
    for (var part = 0u; part < count; part += 4) {
        let nth = part + vec4u(0, 1, 2, 3);
        let at = first + min(nth, vec4u(count - 1)) * (HEADS * (FOURS + 1));
        let summaries = transpose(four_parts(at + FOURS));
        let peaks = summaries[0];
        let higher = max(peak, max(max(peaks.x, peaks.y), max(peaks.z, peaks.w)));
        let weights = select(vec4f(), exp2(peaks - higher), nth < vec4u(count));
        let fading = exp2(peak - higher);
        sum = sum * fading + four_parts(at + column % FOURS) * weights;
        total = total * fading + dot(summaries[1], weights);
        peak = higher;
    }
    attended[group.x * HEADS * FOURS + column] = sum / total;
}
