// A workgroup a row: the RMS norm if asked for, the gain, a 64-wide Hadamard rotation, and int8.

override INPUTS: u32;
override NORMALISE: bool;

@group(0) @binding(0) var<uniform> span: Span;
@group(0) @binding(1) var<storage> source: array<vec4f>;              // [row][INPUTS]
@group(0) @binding(2) var<storage> gain: array<vec4f>;                // [INPUTS]
@group(0) @binding(3) var<storage, read_write> rotated: array<vec4f>; // [row][INPUTS], scratch
@group(0) @binding(4) var<storage, read_write> words: array<u32>;     // [row][INPUTS], int8
@group(0) @binding(5) var<storage, read_write> factors: array<f32>;   // [row], the value of a unit

const THREADS = 128u;

var<workgroup> fours: array<vec4f, THREADS>;
// Each thread's largest magnitude, and its sum of squares.
var<workgroup> sizes: array<vec2f, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let row = span.first + group.y;
    let width = INPUTS / 4;
    var size = vec2f();
    for (var start = 0u; start < width; start += THREADS) {
        // A thread rotates four values, and then sixteen threads mix theirs.
        let i = start + thread;
        if i < width {
            let raw = source[row * width + i];
            size.y += dot(raw, raw);
            let x = raw * gain[i];
            let pairs = x.xxzz + x.yyww * vec4f(1, -1, 1, -1);
            fours[thread] = pairs.xyxy + pairs.zwzw * vec4f(1, 1, -1, -1);
        }
        workgroupBarrier();
        if i < width {
            var mixed = vec4f();
            for (var other = 0u; other < 16; other++) {
                let four = fours[(thread & ~15u) + other];
                mixed += select(four, -four, (countOneBits(thread & other) & 1) == 1);
            }
            rotated[row * width + i] = mixed;
            let peaks = max(abs(mixed.xy), abs(mixed.zw));
            size.x = max(size.x, max(peaks.x, peaks.y));
        }
        workgroupBarrier();
    }

    sizes[thread] = size;
    workgroupBarrier();
    for (var reach = THREADS / 2; reach > 0; reach /= 2) {
        if thread < reach {
            let other = sizes[thread + reach];
            size = vec2f(max(size.x, other.x), size.y + other.y);
            sizes[thread] = size;
        }
        workgroupBarrier();
    }

    let unit = max(sizes[0].x, 1e-30) / 127;
    for (var i = thread; i < width; i += THREADS) {
        words[row * width + i] = pack4xI8(vec4i(round(rotated[row * width + i] / unit)));
    }
    if thread == 0 {
        factors[row] = unit * select(1, inverseSqrt(size.y / f32(INPUTS) + EPSILON), NORMALISE);
    }
}
