// Sets the residual stream to embeddings, which come in half precision. Grid: rows, columns.

@group(0) @binding(0) var<storage> embeddings: array<vec2u>;            // [row][HIDDEN], halves
@group(0) @binding(20) var<storage, read_write> residual: array<vec4f>; // [row][HIDDEN]

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let column = group.y * THREADS + thread;
    if column < HIDDEN / 4 {
        let at = group.x * (HIDDEN / 4) + column;
        residual[at] = vec4f(unpack2x16float(embeddings[at].x), unpack2x16float(embeddings[at].y));
    }
}
