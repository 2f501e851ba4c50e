// Stores a product as it is.

@group(0) @binding(20) var<storage, read_write> results: array<vec4f>; // [row][OUTPUTS]

fn deliver(values: vec4f, row: u32, column: u32) {
    results[row * (OUTPUTS / 4) + column] = values;
}
