// Rounding as a dispatch of its own. Grid: rows.

@group(0) @binding(20) var<storage, read_write> rounded: array<vec4u>; // [row][STEPS], int8
@group(0) @binding(21) var<storage, read_write> units: array<f32>;     // [row]

fn keep_step(bytes: vec4u, first: u32, task: u32) {
    rounded[first * STEPS + task] = bytes;
}

fn keep_unit(unit: f32, row: u32) {
    units[row] = unit;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    round_rows(group.x, thread);
}
