//! Plain Rust, in loops that the compiler can vectorise for any processor.

use std::array::from_fn;

use bytemuck::{cast, cast_ref};
use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::{InstructionSet, LANES, Line, Simd, Tile};

type Floats = [f32; LANES];

/// The instructions that every processor has.
#[derive(Clone, Copy)]
pub struct Portable;

/// Defines [`Simd`] methods from the value of lane `$i`.
macro_rules! by_lane {
    ($(fn $name:ident($($arg:ident: $kind:ty),*) = |$i:pat_param| $lane:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($arg: $kind),*) -> Floats {
            from_fn(|$i| $lane)
        }
    )*};
}

impl Simd for Portable {
    type V = Floats;
    const SET: InstructionSet = InstructionSet::Portable;
    const WIDE: bool = false;

    fn run<T>(self, kernel: impl FnOnce() -> T) -> T {
        kernel()
    }

    by_lane! {
        fn splat(value: f32) = |_| value;
        fn load(line: &Line) = |i| line.0[i];
        fn add(a: Floats, b: Floats) = |i| a[i] + b[i];
        fn sub(a: Floats, b: Floats) = |i| a[i] - b[i];
        fn mul(a: Floats, b: Floats) = |i| a[i] * b[i];
        fn div(a: Floats, b: Floats) = |i| a[i] / b[i];
        fn max(a: Floats, b: Floats) = |i| if a[i] > b[i] { a[i] } else { b[i] };
        fn min(a: Floats, b: Floats) = |i| if a[i] < b[i] { a[i] } else { b[i] };
        fn mul_add(a: Floats, b: Floats, c: Floats) = |i| a[i] * b[i] + c[i];
        fn to_exponent(v: Floats) = |i| f32::from_bits(v[i].to_bits() << 23);
    }

    #[inline(always)]
    fn line(self, v: Floats) -> Line {
        Line(v)
    }

    #[inline(always)]
    fn widen(self, halves: &[f16; LANES]) -> Floats {
        let mut floats = [0.0; LANES];
        halves.convert_to_f32_slice(&mut floats);
        floats
    }

    #[inline(always)]
    fn halve(self, v: Floats) -> [f16; LANES] {
        v.map(f16::from_f32)
    }

    #[inline(always)]
    fn bytes(self, v: Floats) -> [i32; 4] {
        cast(v.map(|value| value as i8))
    }

    #[inline(always)]
    fn exchange<const DISTANCE: usize>(self, v: Floats) -> Floats {
        from_fn(|i| v[i ^ DISTANCE])
    }

    fn products<const ROWS: usize>(self, tile: &Tile) -> [[Floats; 2]; ROWS] {
        /// Steps at a time. Their inputs and weights are laid out flat, as the long 16-bit dot
        /// products that compilers vectorise best.
        const STEPS: usize = 32;
        let widen = |words: [i32; 4]| cast::<_, [i8; LANES]>(words).map(i16::from);
        let mut sums = [[0i32; 2 * LANES]; ROWS];
        let (mut inputs, mut weights) = ([[[0; LANES]; STEPS]; ROWS], [[0; LANES]; STEPS]);
        for (block, steps) in tile.panel.chunks(STEPS).enumerate() {
            for (row, inputs) in inputs.iter_mut().enumerate() {
                for (input, line) in inputs.iter_mut().zip(&tile.quads[row / 4][block * STEPS..]) {
                    *input = widen(cast_ref::<_, [[i32; 4]; 4]>(line)[row % 4]);
                }
            }
            for output in 0..2 * LANES {
                for (weight, words) in weights.iter_mut().zip(steps) {
                    *weight = widen(from_fn(|i| words[i][output / LANES].0[output % LANES]));
                }
                let weights = weights[..steps.len()].as_flattened();
                for (sums, inputs) in sums.iter_mut().zip(&inputs) {
                    sums[output] += dot(weights, inputs.as_flattened());
                }
            }
        }
        sums.map(|sums| cast(sums.map(|sum| sum as f32)))
    }
}

/// Out of line, so that it stays a loop to vectorise and is not unrolled into scalars.
#[inline(never)]
fn dot(a: &[i16], b: &[i16]) -> i32 {
    a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
}
