//! The inner loops of a fit. They give the same bits on every processor.

use afsmc_simd::{InstructionSet, Simd, with_simd};

/// How many vectors meet a large matrix together, so that each of its rows comes from memory once for all.
pub(super) const BLOCK: usize = 32;

/// Keeps sixteen sums, so that the compiler may use vector instructions.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| a * b);
    if a.is_empty() {
        return rest.sum();
    }
    let sums = widely(
        #[inline(always)]
        || {
            let mut sums = [0.0; 16];
            for (a, b) in a.iter().zip(b) {
                for (lane, sum) in sums.iter_mut().enumerate() {
                    *sum += a[lane] * b[lane];
                }
            }
            sums
        },
    );
    rest.fold(sums.iter().sum(), |sum, product| sum + product)
}

pub(super) fn whole_dot(a: &[i16], b: &[i16]) -> i32 {
    widely(
        #[inline(always)]
        || {
            let mut sum = 0;
            for (index, &a) in a[..b.len()].iter().enumerate() {
                sum += i32::from(a) * i32::from(b[index]);
            }
            sum
        },
    )
}

/// Adds `factor` times each of `terms` to its sum.
pub fn add_scaled(sums: &mut [f32], factor: f32, terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

/// `vector` at length 1. Zero stays zero.
pub fn unit(vector: &[f32]) -> Vec<f32> {
    let length = dot(vector, vector).sqrt().max(1e-12);
    vector.iter().map(|value| value / length).collect()
}

/// Lets the compiler use AVX2 for `work`, where there is that. NEON needs no asking.
#[inline(always)]
fn widely<T>(work: impl FnOnce() -> T) -> T {
    with_simd!(InstructionSet::Avx2, |simd| simd.run(work))
}
