// A workgroup a row.

@group(0) @binding(0) var<storage> rows: array<Row>;
@group(0) @binding(1) var<storage> table: array<vec2u>;                // [token][HIDDEN], halves
@group(0) @binding(2) var<storage, read_write> residual: array<vec4f>; // [row][HIDDEN]

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let width = HIDDEN / 4;
    for (var i = thread; i < width; i += 256) {
        residual[group.y * width + i] = widen(table[rows[group.y].token * width + i]);
    }
}
