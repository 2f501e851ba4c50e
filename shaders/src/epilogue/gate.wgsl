// Stores `silu(gate) * value`. A column has two gates, and then their values.

@group(0) @binding(20) var<storage, read_write> inner: array<vec2f>; // [row][OUTPUTS / 2]

fn deliver(values: vec4f, row: u32, column: u32) {
    inner[row * (OUTPUTS / 4) + column] = values.xy * values.zw / (1 + exp(min(-values.xy, vec2f(80))));
}
