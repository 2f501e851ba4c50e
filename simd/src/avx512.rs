//! AVX-512 with VNNI.
#![expect(unsafe_code, reason = "SIMD intrinsics")]

use std::arch::x86_64::*;

use bytemuck::cast;
use half::f16;

use crate::shared::intrinsics;
use crate::{InstructionSet, LANES, Line, Simd, Tile};

/// Proof of AVX-512 with VNNI.
#[derive(Clone, Copy)]
pub struct Avx512(());

impl Avx512 {
    /// `None` if the processor lacks it.
    pub fn new() -> Option<Self> {
        let present = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni");
        present.then_some(Self(()))
    }
}

impl Simd for Avx512 {
    type V = __m512;
    const SET: InstructionSet = InstructionSet::Avx512;
    const WIDE: bool = true;

    fn run<T>(self, kernel: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx512f,avx512vnni")]
        fn enabled<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        // SAFETY: `self` proves that the instructions exist.
        unsafe { enabled(kernel) }
    }

    #[inline(always)]
    fn load(self, line: &Line) -> __m512 {
        cast(*line)
    }

    #[inline(always)]
    fn line(self, v: __m512) -> Line {
        cast(v)
    }

    intrinsics! {
        fn splat(value: f32) -> __m512 { _mm512_set1_ps(value) }
        fn widen(halves: &[f16; LANES]) -> __m512 { _mm512_cvtph_ps(cast(*halves)) }
        fn halve(v: __m512) -> [f16; LANES] { cast(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(v)) }
        fn bytes(v: __m512) -> [i32; 4] { cast(_mm512_cvtsepi32_epi8(_mm512_cvtps_epi32(v))) }
        fn add(a: __m512, b: __m512) -> __m512 { _mm512_add_ps(a, b) }
        fn sub(a: __m512, b: __m512) -> __m512 { _mm512_sub_ps(a, b) }
        fn mul(a: __m512, b: __m512) -> __m512 { _mm512_mul_ps(a, b) }
        fn div(a: __m512, b: __m512) -> __m512 { _mm512_div_ps(a, b) }
        fn max(a: __m512, b: __m512) -> __m512 { _mm512_max_ps(a, b) }
        fn min(a: __m512, b: __m512) -> __m512 { _mm512_min_ps(a, b) }
        fn mul_add(a: __m512, b: __m512, c: __m512) -> __m512 { _mm512_fmadd_ps(a, b, c) }
        fn to_exponent(v: __m512) -> __m512 { cast(_mm512_slli_epi32::<23>(cast(v))) }

        fn exchange<const DISTANCE: usize>(v: __m512) -> __m512 {
            let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            _mm512_permutexvar_ps(_mm512_xor_si512(lanes, _mm512_set1_epi32(DISTANCE as i32)), v)
        }

        fn products<const ROWS: usize>(tile: &Tile) -> [[__m512; 2]; ROWS] { products(tile) }
    }
}

/// VNNI wants one side unsigned, so the weights are raised by 128, and the sums start lowered.
#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
fn products<const ROWS: usize>(tile: &Tile) -> [[__m512; 2]; ROWS] {
    let steps = tile.panel.len();
    let quads = [&tile.quads[0][..steps], &tile.quads[1][..steps], &tile.quads[2][..steps]];
    let stride = tile.ahead.len() / (steps * 8);
    let mut ahead = tile.ahead.as_ptr();
    let raise = _mm512_set1_epi8(-128);
    let mut sums = [[_mm512_setzero_si512(); 2]; ROWS];
    for (row, sums) in sums.iter_mut().enumerate() {
        *sums = [_mm512_set1_epi32(-128 * tile.sums[row]); 2];
    }
    for (step, words) in tile.panel.iter().enumerate() {
        for (word, [low, high]) in words.iter().enumerate() {
            for _ in 0..2 {
                _mm_prefetch::<_MM_HINT_T1>(ahead.cast());
                ahead = ahead.wrapping_add(stride);
            }
            let low = _mm512_xor_si512(cast(*low), raise);
            let high = _mm512_xor_si512(cast(*high), raise);
            for (row, sums) in sums.iter_mut().enumerate() {
                let inputs = _mm512_set1_epi32(quads[row / 4][step].0[row % 4 * 4 + word]);
                sums[0] = _mm512_dpbusd_epi32(sums[0], low, inputs);
                sums[1] = _mm512_dpbusd_epi32(sums[1], high, inputs);
            }
        }
    }
    let mut floats = [[_mm512_setzero_ps(); 2]; ROWS];
    for (row, floats) in floats.iter_mut().enumerate() {
        *floats = [_mm512_cvtepi32_ps(sums[row][0]), _mm512_cvtepi32_ps(sums[row][1])];
    }
    floats
}
