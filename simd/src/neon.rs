//! NEON, with or without dot products. A vector is four registers.
#![expect(unsafe_code, reason = "SIMD intrinsics")]

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use bytemuck::cast;
use half::f16;

use crate::shared::{Ahead, by_blocks, intrinsics};
use crate::{InstructionSet, LANES, Line, Simd, Tile};

type Four = [float32x4_t; 4];

/// Applies an intrinsic to each register of its arguments.
macro_rules! each {
    ($operation:expr, $($four:expr),*) => {
        [$operation($($four[0]),*), $operation($($four[1]),*), $operation($($four[2]),*), $operation($($four[3]),*)]
    };
}

/// Proof of NEON, and if `DOT` is set, of its dot products.
#[derive(Clone, Copy)]
pub struct Neon<const DOT: bool>(());

impl<const DOT: bool> Neon<DOT> {
    /// `None` if the processor lacks it.
    pub fn new() -> Option<Self> {
        (is_aarch64_feature_detected!("neon") && (!DOT || is_aarch64_feature_detected!("dotprod"))).then_some(Self(()))
    }
}

impl<const DOT: bool> Simd for Neon<DOT> {
    type V = Four;
    const SET: InstructionSet = if DOT { InstructionSet::NeonDot } else { InstructionSet::Neon };
    const WIDE: bool = false;

    fn run<T>(self, kernel: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "dotprod")]
        fn enabled<T>(kernel: impl FnOnce() -> T) -> T {
            kernel()
        }
        // SAFETY: `self` proves that the instructions exist.
        if DOT { unsafe { enabled(kernel) } } else { kernel() }
    }

    #[inline(always)]
    fn load(self, line: &Line) -> Four {
        cast(*line)
    }

    #[inline(always)]
    fn line(self, v: Four) -> Line {
        cast(v)
    }

    #[inline(always)]
    fn products<const ROWS: usize>(self, tile: &Tile) -> [[Four; 2]; ROWS] {
        by_blocks(
            self,
            tile,
            #[inline(always)]
            |quad, half, ahead| self.block::<ROWS>(tile, quad, half, ahead),
        )
    }

    intrinsics! {
        fn splat(value: f32) -> Four { [vdupq_n_f32(value); 4] }
        fn widen(halves: &[f16; LANES]) -> Four { each!(widen, cast::<_, [uint16x4_t; 4]>(*halves)) }
        fn halve(v: Four) -> [f16; LANES] { cast(each!(halve, v)) }
        fn add(a: Four, b: Four) -> Four { each!(vaddq_f32, a, b) }
        fn sub(a: Four, b: Four) -> Four { each!(vsubq_f32, a, b) }
        fn mul(a: Four, b: Four) -> Four { each!(vmulq_f32, a, b) }
        fn div(a: Four, b: Four) -> Four { each!(vdivq_f32, a, b) }
        fn max(a: Four, b: Four) -> Four { each!(vbslq_f32, each!(vcgtq_f32, a, b), a, b) }
        fn min(a: Four, b: Four) -> Four { each!(vbslq_f32, each!(vcltq_f32, a, b), a, b) }
        fn mul_add(a: Four, b: Four, c: Four) -> Four { each!(vfmaq_f32, c, a, b) }
        fn to_exponent(v: Four) -> Four { cast(each!(vshlq_n_u32::<23>, cast::<_, [uint32x4_t; 4]>(v))) }

        fn bytes(v: Four) -> [i32; 4] {
            let [a, b, c, d]: [int16x8_t; 4] = cast(each!(vcvtq_s32_f32, v));
            cast(vuzp1q_s8(cast(vuzp1q_s16(a, b)), cast(vuzp1q_s16(c, d))))
        }

        fn exchange<const DISTANCE: usize>(v: Four) -> Four {
            match DISTANCE {
                1 => each!(vrev64q_f32, v),
                2 => each!(vextq_f32::<2>, v, v),
                4 => [v[1], v[0], v[3], v[2]],
                _ => [v[2], v[3], v[0], v[1]],
            }
        }
    }
}

impl<const DOT: bool> Neon<DOT> {
    #[inline(always)]
    fn block<const ROWS: usize>(self, tile: &Tile, quad: usize, half: usize, ahead: &[u8]) -> [Four; 4] {
        let mut ahead = Ahead::new(ahead, tile);
        let mut sums: [[int32x4_t; 4]; 4] = cast([0; 64]);
        for (words, line) in tile.panel.iter().zip(tile.quads[quad]) {
            let inputs: [int32x4_t; 4] = cast(*line);
            macro_rules! words {
                ($($word:literal)*) => {$(
                    self.fetch(ahead.next());
                    for (row, sums) in sums.iter_mut().enumerate().take(ROWS) {
                        *sums = self.accumulate::<$word>(*sums, cast(words[$word][half]), inputs[row]);
                    }
                )*};
            }
            words!(0 1 2 3);
        }
        let [a, b, c, d] = sums;
        [self.floats(a), self.floats(b), self.floats(c), self.floats(d)]
    }

    /// Adds the products of sixteen outputs' weights with one word of `inputs`.
    #[inline(always)]
    fn accumulate<const WORD: i32>(
        self,
        sums: [int32x4_t; 4],
        weights: [int8x16_t; 4],
        inputs: int32x4_t,
    ) -> [int32x4_t; 4] {
        // SAFETY: `self` proves that the instructions exist.
        unsafe {
            if DOT {
                each!(dot::<WORD>, sums, weights, [inputs; 4])
            } else {
                each!(long_dot::<WORD>, sums, weights, [inputs; 4])
            }
        }
    }

    intrinsics! {
        fn fetch(address: *const u8) -> () { asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) }
        fn floats(sums: [int32x4_t; 4]) -> Four { each!(vcvtq_f32_s32, sums) }
    }
}

/// Rust has no stable intrinsic for this.
#[inline]
#[target_feature(enable = "dotprod")]
fn dot<const WORD: i32>(mut sums: int32x4_t, weights: int8x16_t, inputs: int32x4_t) -> int32x4_t {
    // SAFETY: the instruction is enabled, and touches only these registers.
    unsafe {
        asm!(
            "sdot {sums:v}.4s, {weights:v}.16b, {inputs:v}.4b[{word}]",
            sums = inout(vreg) sums,
            weights = in(vreg) weights,
            inputs = in(vreg) inputs,
            word = const WORD,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

/// As [`dot`], by way of 16 bits: a pair of products is at most 2 × 127 × 127, which fits.
#[inline]
#[target_feature(enable = "neon")]
fn long_dot<const WORD: i32>(sums: int32x4_t, weights: int8x16_t, inputs: int32x4_t) -> int32x4_t {
    let word: int8x16_t = cast(vdupq_laneq_s32::<WORD>(inputs));
    vpadalq_s16(sums, vpaddq_s16(vmull_s8(vget_low_s8(weights), vget_low_s8(word)), vmull_high_s8(weights, word)))
}

#[inline]
#[target_feature(enable = "neon")]
fn widen(halves: uint16x4_t) -> float32x4_t {
    let floats;
    // SAFETY: the instruction is part of NEON, and touches only these registers.
    unsafe { asm!("fcvtl {:v}.4s, {:v}.4h", lateout(vreg) floats, in(vreg) halves, options(pure, nomem, nostack)) };
    floats
}

#[inline]
#[target_feature(enable = "neon")]
fn halve(floats: float32x4_t) -> uint16x4_t {
    let halves;
    // SAFETY: the instruction is part of NEON, and touches only these registers.
    unsafe { asm!("fcvtn {:v}.4h, {:v}.4s", lateout(vreg) halves, in(vreg) floats, options(pure, nomem, nostack)) };
    halves
}
