//! AVX2 with FMA and F16C. A vector is two registers.
#![expect(unsafe_code, reason = "SIMD intrinsics")]

use std::arch::x86_64::*;

use bytemuck::cast;
use half::f16;

use super::{LANES, Line, Simd, Tile, intrinsics};

type Pair = [__m256; 2];

/// Applies an intrinsic to both registers of its arguments.
macro_rules! both {
    ($operation:expr, $($pair:expr),*) => {
        [$operation($($pair[0]),*), $operation($($pair[1]),*)]
    };
}

#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

impl Avx2 {
    pub(crate) fn new() -> Option<Self> {
        let present =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c");
        present.then_some(Self(()))
    }
}

impl Simd for Avx2 {
    type V = Pair;
    const WIDE: bool = false;

    fn run<T>(self, kernel: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn enabled<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        // SAFETY: `self` proves that the instructions exist.
        unsafe { enabled(kernel) }
    }

    #[inline(always)]
    fn load(self, line: &Line) -> Pair {
        cast(*line)
    }

    #[inline(always)]
    fn line(self, v: Pair) -> Line {
        cast(v)
    }

    intrinsics! {
        fn splat(value: f32) -> Pair { [_mm256_set1_ps(value); 2] }
        fn widen(halves: &[f16; LANES]) -> Pair { both!(_mm256_cvtph_ps, cast::<_, [__m128i; 2]>(*halves)) }
        fn halve(v: Pair) -> [f16; LANES] { cast(both!(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>, v)) }
        fn add(a: Pair, b: Pair) -> Pair { both!(_mm256_add_ps, a, b) }
        fn sub(a: Pair, b: Pair) -> Pair { both!(_mm256_sub_ps, a, b) }
        fn mul(a: Pair, b: Pair) -> Pair { both!(_mm256_mul_ps, a, b) }
        fn div(a: Pair, b: Pair) -> Pair { both!(_mm256_div_ps, a, b) }
        fn max(a: Pair, b: Pair) -> Pair { both!(_mm256_max_ps, a, b) }
        fn min(a: Pair, b: Pair) -> Pair { both!(_mm256_min_ps, a, b) }
        fn mul_add(a: Pair, b: Pair, c: Pair) -> Pair { both!(_mm256_fmadd_ps, a, b, c) }
        fn to_exponent(v: Pair) -> Pair { cast(both!(_mm256_slli_epi32::<23>, cast::<_, [__m256i; 2]>(v))) }

        fn bytes(v: Pair) -> [i32; 4] {
            let [a, b, c, d]: [__m128i; 4] = cast(both!(_mm256_cvtps_epi32, v));
            cast(_mm_packs_epi16(_mm_packs_epi32(a, b), _mm_packs_epi32(c, d)))
        }

        fn exchange<const DISTANCE: usize>(v: Pair) -> Pair {
            let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            let lanes = _mm256_xor_si256(lanes, _mm256_set1_epi32(DISTANCE as i32));
            if DISTANCE == 8 { [v[1], v[0]] } else { both!(_mm256_permutevar8x32_ps, v, [lanes; 2]) }
        }

        fn products<const ROWS: usize>(tile: &Tile) -> [[Pair; 2]; ROWS] {
            let mut floats = [[[_mm256_setzero_ps(); 2]; 2]; ROWS];
            let share = tile.ahead.len() / (2 * ROWS.div_ceil(4));
            for (quad, floats) in floats.chunks_mut(4).enumerate() {
                for half in 0..2 {
                    let ahead = &tile.ahead[(quad * 2 + half) * share..][..share];
                    let sums = half_products::<ROWS>(tile, quad, half, ahead);
                    for (floats, sums) in floats.iter_mut().zip(sums) {
                        floats[half] = both!(_mm256_cvtepi32_ps, sums);
                    }
                }
            }
            floats
        }
    }
}

/// Up to four rows against sixteen outputs, which is what the registers hold.
///
/// `maddubs` saturates at 32,767. With the weights' signs moved to the inputs, a pair of products
/// is at most 2 × 127 × 127, which fits.
#[inline]
#[target_feature(enable = "avx2")]
fn half_products<const ROWS: usize>(tile: &Tile, quad: usize, half: usize, ahead: &[u8]) -> [[__m256i; 2]; 4] {
    let stride = ahead.len() / (tile.panel.len() * 4);
    let mut ahead = ahead.as_ptr();
    let ones = _mm256_set1_epi16(1);
    let mut sums = [[_mm256_setzero_si256(); 2]; 4];
    for (words, line) in tile.panel.iter().zip(tile.quads[quad]) {
        for (word, weights) in words.iter().enumerate() {
            _mm_prefetch::<_MM_HINT_T1>(ahead.cast());
            ahead = ahead.wrapping_add(stride);
            let weights: [__m256i; 2] = cast(weights[half]);
            let sizes = both!(_mm256_abs_epi8, weights);
            for (row, sums) in sums.iter_mut().enumerate().take(ROWS) {
                let inputs = [_mm256_set1_epi32(line.0[row * 4 + word]); 2];
                let signed = both!(_mm256_sign_epi8, inputs, weights);
                let pairs = both!(_mm256_maddubs_epi16, sizes, signed);
                let fours = both!(_mm256_madd_epi16, pairs, [ones; 2]);
                *sums = both!(_mm256_add_epi32, sums, fours);
            }
        }
    }
    sums
}
