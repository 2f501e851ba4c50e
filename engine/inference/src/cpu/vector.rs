//! Small vector routines that several kernels share.

use afsmc_simd::{LANES, Line, Simd};
use bytemuck::cast_slice;

/// Adding this to a small float leaves its nearest whole number in the lowest bits.
const ROUNDER: f32 = 12_582_912.0;

/// Activations as `[column / 16][row][16]`, so that a range of columns is a slice of its own.
#[derive(Default)]
pub(super) struct Activations {
    pub lines: Vec<Line>,
    /// Lines from one group of columns to the next.
    pub stride: usize,
}

impl Activations {
    /// Makes room for `rows` of `width` columns. What the buffer held is meaningless afterwards.
    pub(super) fn reshape(&mut self, rows: usize, width: usize) {
        // An odd stride spreads a row over all cache sets.
        self.stride = rows | 1;
        self.lines.resize(self.stride * width / LANES, Line::default());
    }

    #[inline(always)]
    pub(super) fn at(&self, row: usize, group: usize) -> &Line {
        &self.lines[group * self.stride + row]
    }

    pub(super) fn row(&self, row: usize) -> Vec<f32> {
        cast_slice(&self.lines[row..].iter().step_by(self.stride).copied().collect::<Vec<_>>()).into()
    }
}

#[inline(always)]
pub(crate) fn total<S: Simd>(s: S, v: S::V) -> f32 {
    let v = s.add(v, s.exchange::<8>(v));
    let v = s.add(v, s.exchange::<4>(v));
    let v = s.add(v, s.exchange::<2>(v));
    s.line(s.add(v, s.exchange::<1>(v))).0[0]
}

#[inline(always)]
pub(crate) fn largest<S: Simd>(s: S, v: S::V) -> f32 {
    let v = s.max(v, s.exchange::<8>(v));
    let v = s.max(v, s.exchange::<4>(v));
    let v = s.max(v, s.exchange::<2>(v));
    s.line(s.max(v, s.exchange::<1>(v))).0[0]
}

#[inline(always)]
pub(crate) fn clamp<S: Simd>(s: S, v: S::V, limit: f32) -> S::V {
    s.min(s.max(v, s.splat(-limit)), s.splat(limit))
}

#[inline(always)]
pub(super) fn round<S: Simd>(s: S, v: S::V) -> S::V {
    s.sub(s.add(v, s.splat(ROUNDER)), s.splat(ROUNDER))
}

/// Two to the power of `x`, within a few millionths, and exactly 0 from -127 down.
#[inline(always)]
pub(crate) fn exp2<S: Simd>(s: S, x: S::V) -> S::V {
    use std::f32::consts::LN_2;
    let x = clamp(s, x, 127.0);
    let biased = s.add(x, s.splat(ROUNDER + 127.0));
    let fraction = s.sub(x, s.sub(biased, s.splat(ROUNDER + 127.0)));
    let mut series = s.splat(0.001_333_355_8);
    for term in [0.009_618_129, 0.055_504_11, 0.240_226_5, LN_2, 1.0] {
        series = s.mul_add(series, fraction, s.splat(term));
    }
    s.mul(series, s.to_exponent(biased))
}
