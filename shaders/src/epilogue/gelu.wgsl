// Stores a product's GELU.

@group(0) @binding(20) var<storage, read_write> inner: array<vec4f>; // [row][OUTPUTS]

fn deliver(values: vec4f, row: u32, column: u32) {
    let power = values * fma(values * values, vec4f(GELU_CUBIC), vec4f(GELU_LINEAR));
    inner[row * (OUTPUTS / 4) + column] = values / (1 + exp2(min(power, vec4f(120))));
}
