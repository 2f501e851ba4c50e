// The end of every kernel whose result is multiplied next: the gain, a 64-wide Hadamard rotation, and int8.
//
// A team of sixteen threads holds 64 values, which get a scale of their own. So no workgroup needs to
// see a whole row, and rounding takes no dispatch.

// The same bytes as a `Block` of `product.wgsl`, in words that threads may write one by one.
struct Rounded {
    words: array<u32, 16>,
    unit: f32,
    @size(12) squares: f32,
}

@group(0) @binding(20) var<storage> gain: array<vec4f>;                  // [column], of the next matrix
@group(0) @binding(21) var<storage, read_write> rounded: array<Rounded>; // [row][column / 64]

fn butterfly(value: vec4f, thread: u32, distance: u32) -> vec4f {
    return select(value, -value, (thread & distance) != 0) + exchange(value, thread, distance);
}

// `values` are the four at `column` of a row that has `width` such fours. Every thread must call
// this, and only a team that `is_wanted` writes.
fn quantize(values: vec4f, row: u32, column: u32, width: u32, is_wanted: bool, thread: u32) {
    let x = values * gain[column];
    let pairs = x.xxzz + x.yyww * vec4f(1, -1, 1, -1);
    let four = pairs.xyxy + pairs.zwzw * vec4f(1, 1, -1, -1);
    let rotated = butterfly(butterfly(butterfly(butterfly(four, thread, 1), thread, 2), thread, 4), thread, 8);

    let sizes = max(abs(rotated.xy), abs(rotated.zw));
    let unit = team_max(vec4f(max(max(sizes.x, sizes.y), 1e-30)), thread).x / 127;
    let squares = team_sum(vec4f(dot(values, values)), thread).x;
    if is_wanted {
        let block = (row * width + column) / 16;
        rounded[block].words[column % 16] = pack4xI8(vec4i(round(rotated / unit)));
        if column % 16 == 0 {
            rounded[block].unit = unit;
            rounded[block].squares = squares;
        }
    }
}

