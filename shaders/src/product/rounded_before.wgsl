// A product's inputs, as a dispatch of `rounding/alone.wgsl` has left them.

@group(0) @binding(0) var<storage> rounded: array<vec4u>; // [row][STEPS], int8
@group(0) @binding(1) var<storage> units: array<f32>;     // [row]

fn prepare_inputs(first: u32, thread: u32) {}

fn inputs_at(row: u32, nth: u32) -> vec4u {
    return rounded[row * STEPS + nth];
}

fn unit_of(row: u32) -> f32 {
    return units[row];
}
