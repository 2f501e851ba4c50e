// Adds a product to the residual stream.

@group(0) @binding(20) var<storage, read_write> residual: array<vec4f>; // [row][OUTPUTS]

fn deliver(values: vec4f, row: u32, column: u32) {
    residual[row * (OUTPUTS / 4) + column] += values;
}
