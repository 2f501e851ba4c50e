//! AVX2 with FMA and F16C, and with or without AVX-VNNI. A vector is two registers.
#![expect(unsafe_code, reason = "SIMD intrinsics")]

use std::arch::x86_64::*;

use bytemuck::cast;
use half::f16;

use crate::shared::{Ahead, by_blocks, intrinsics};
use crate::{InstructionSet, LANES, Line, Simd, Spill, Tile, Words};

type Pair = [__m256; 2];
type Integers = [__m256i; 2];

/// Applies an intrinsic to both registers of its arguments.
macro_rules! both {
    ($operation:expr, $($pair:expr),*) => {
        [$operation($($pair[0]),*), $operation($($pair[1]),*)]
    };
}

/// Proof of AVX2, and if `VNNI` is set, of AVX-VNNI.
#[derive(Clone, Copy)]
pub struct Avx2<const VNNI: bool>(());

impl<const VNNI: bool> Avx2<VNNI> {
    /// `None` if the processor lacks it.
    pub fn new() -> Option<Self> {
        let present =
            is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c");
        (present && (!VNNI || is_x86_feature_detected!("avxvnni"))).then_some(Self(()))
    }
}

impl<const VNNI: bool> Simd for Avx2<VNNI> {
    type V = Pair;
    const SET: InstructionSet = if VNNI { InstructionSet::AvxVnni } else { InstructionSet::Avx2 };
    const WIDE: bool = false;

    fn run<T>(self, kernel: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn enabled<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        #[target_feature(enable = "avx2,fma,f16c,avxvnni")]
        fn with_vnni<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        // SAFETY: `self` proves that the instructions exist.
        unsafe { if VNNI { with_vnni(kernel) } else { enabled(kernel) } }
    }

    #[inline(always)]
    fn products<const ROWS: usize>(self, tile: &Tile) -> [[Pair; 2]; ROWS] {
        by_blocks(
            self,
            tile,
            #[inline(always)]
            |quad, half, ahead| self.block::<ROWS>(tile, quad, half, ahead),
        )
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

        fn spill(quad: &mut [Words], spills: &mut Vec<Spill>) -> () {
            if !VNNI {
                spill(quad, spills);
            }
        }
    }
}

/// One side of a product must be unsigned, so the weights are raised by 128, and the sums start lowered.
impl<const VNNI: bool> Avx2<VNNI> {
    #[inline(always)]
    fn block<const ROWS: usize>(self, tile: &Tile, quad: usize, half: usize, ahead: &[u8]) -> [Pair; 4] {
        let (lines, mut ahead) = (&tile.quads[quad][..tile.panel.len()], Ahead::new(ahead, tile));
        let lowered = |row: usize| [-128 * tile.sums[4 * quad + row]; LANES];
        let mut sums: [Integers; 4] = cast([lowered(0), lowered(1), lowered(2), lowered(3)]);
        for (step, words) in tile.panel.iter().enumerate() {
            for (word, weights) in words.iter().enumerate() {
                self.fetch(ahead.next());
                for (row, sums) in sums.iter_mut().enumerate().take(ROWS) {
                    *sums = self.add_products(*sums, &weights[half], lines[step].0[row * 4 + word]);
                }
            }
        }
        // A copy, so that the sums above are never indexed and stay in registers.
        let mut totals = [sums[0], sums[1], sums[2], sums[3]];
        for &Spill { step, place, word } in tile.spills[quad] {
            let (row, weights) = (usize::from(place / 4 % 4), &tile.panel[usize::from(step)][usize::from(place % 4)]);
            totals[row] = self.add_products(totals[row], &weights[half], word);
        }
        [self.floats(totals[0]), self.floats(totals[1]), self.floats(totals[2]), self.floats(totals[3])]
    }

    intrinsics! {
        fn fetch(address: *const u8) -> () { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
        fn floats(sums: Integers) -> Pair { both!(_mm256_cvtepi32_ps, sums) }

        fn add_products(sums: Integers, weights: &Words, word: i32) -> Integers {
            let raised = both!(_mm256_xor_si256, cast::<_, Integers>(*weights), [_mm256_set1_epi8(-128); 2]);
            let inputs = [_mm256_set1_epi32(word); 2];
            if VNNI {
                return both!(_mm256_dpbusd_avx_epi32, sums, raised, inputs);
            }
            let pairs = both!(_mm256_maddubs_epi16, raised, inputs);
            both!(_mm256_add_epi32, sums, both!(_mm256_madd_epi16, pairs, [_mm256_set1_epi16(1); 2]))
        }
    }
}

/// `maddubs` saturates at 32,767, which a pair of inputs cannot reach if its sum is within ±128.
/// After the rotation about one pair in a hundred is larger, and gives up its first input.
#[inline]
#[target_feature(enable = "avx2")]
fn spill(quad: &mut [Words], spills: &mut Vec<Spill>) {
    for (step, line) in (0..).zip(quad) {
        let inputs: Integers = cast(*line);
        let sums = both!(_mm256_maddubs_epi16, [_mm256_set1_epi8(1); 2], inputs);
        let large = both!(_mm256_cmpgt_epi16, both!(_mm256_abs_epi16, sums), [_mm256_set1_epi16(128); 2]);
        let moved = both!(_mm256_and_si256, inputs, both!(_mm256_srli_epi16::<8>, large));
        *line = cast(both!(_mm256_xor_si256, inputs, moved));
        let unmoved: Pair = cast(both!(_mm256_cmpeq_epi32, moved, [_mm256_setzero_si256(); 2]));
        let [low, high] = both!(_mm256_movemask_ps, unmoved);
        let mut places = !(low | high << 8) as u16;
        while places != 0 {
            let place = places.trailing_zeros() as u8;
            spills.push(Spill { step, place, word: cast::<_, Words>(moved).0[usize::from(place)] });
            places &= places - 1;
        }
    }
}
