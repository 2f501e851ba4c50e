// A product's inputs, which each workgroup rounds for itself. For few rows that is quicker than a dispatch.

var<workgroup> rounded: array<vec4u, ROWS * STEPS>;
var<workgroup> units: array<f32, ROWS>;

fn keep_step(bytes: vec4u, first: u32, task: u32) {
    rounded[task] = bytes;
}

fn keep_unit(unit: f32, row: u32) {
    units[row % ROWS] = unit;
}

fn prepare_inputs(first: u32, thread: u32) {
    round_rows(first, thread);
    workgroupBarrier();
}

fn inputs_at(row: u32, nth: u32) -> vec4u {
    return rounded[row % ROWS * STEPS + nth];
}

fn unit_of(row: u32) -> f32 {
    return units[row % ROWS];
}
