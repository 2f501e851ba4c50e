// One workgroup finds the token with the largest logit.

@group(0) @binding(0) var<storage> logits: array<f32>;           // [VOCABULARY]
@group(0) @binding(1) var<storage, read_write> best: array<u32>; // [1]

const THREADS = 256u;

var<workgroup> leaders: array<u32, THREADS>;

fn better(a: u32, b: u32) -> u32 {
    return select(a, b, logits[b] > logits[a]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    var leader = 0u;
    for (var token = thread; token < VOCABULARY; token += THREADS) {
        leader = better(leader, token);
    }
    leaders[thread] = leader;
    workgroupBarrier();
    for (var reach = THREADS / 2; reach > 0; reach /= 2) {
        if thread < reach {
            leaders[thread] = better(leaders[thread], leaders[thread + reach]);
        }
        workgroupBarrier();
    }
    if thread == 0 {
        best[0] = leaders[0];
    }
}
