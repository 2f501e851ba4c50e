//! Plain Rust, in loops that the compiler can vectorise for any processor.

use std::array::from_fn;

use bytemuck::{cast, cast_ref};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::{LANES, Line, Simd, Tile};

type Floats = [f32; LANES];

#[derive(Clone, Copy)]
pub(crate) struct Portable;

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
        let mut sums = [[0i32; 2 * LANES]; ROWS];
        for (step, words) in tile.panel.iter().enumerate() {
            // Each output's sixteen weights side by side make a dot product that compilers know.
            let weights: [[i16; LANES]; 2 * LANES] = from_fn(|output| {
                let words: [i32; 4] = from_fn(|i| words[i][output / LANES].0[output % LANES]);
                cast::<_, [i8; LANES]>(words).map(i16::from)
            });
            for (row, sums) in sums.iter_mut().enumerate() {
                let line: &[[i8; LANES]; 4] = cast_ref(&tile.quads[row / 4][step]);
                let inputs = line[row % 4].map(i16::from);
                for (sum, weights) in sums.iter_mut().zip(&weights) {
                    let pairs = weights.iter().zip(&inputs);
                    *sum += pairs.map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>();
                }
            }
        }
        sums.map(|sums| cast(sums.map(|sum| sum as f32)))
    }
}
