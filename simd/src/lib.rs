//! The few operations that differ between instruction sets. The engine's kernels are written once on top.
//!
//! This is a crate of its own so that it can be tested for other processors in seconds.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod sets;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod shared;
#[cfg(test)]
mod tests;

use bytemuck::{Pod, Zeroable};
use half::f16;

#[cfg(target_arch = "aarch64")]
pub use self::neon::Neon;
pub use self::portable::Portable;
pub use self::sets::InstructionSet;
#[cfg(target_arch = "x86_64")]
pub use self::{avx2::Avx2, avx512::Avx512};

/// Floats in a vector.
pub const LANES: usize = 16;

/// A cache line of floats.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [f32; LANES]);

/// A cache line of half-precision floats.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Halves(pub [[f16; LANES]; 2]);

/// A cache line of int8 values, in words of four.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Words(pub [i32; LANES]);

/// Sixteen inputs of a panel of 32 outputs: for each word of inputs, that word of every output.
pub type PanelStep = [[Words; 2]; 4];

/// Up to twelve rows of activations against one panel of weights.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    /// The weights, from -127 to 127.
    pub panel: &'a [PanelStep],
    /// Four rows each. A line holds sixteen inputs of each row, and goes with one step.
    pub quads: [&'a [Words]; 3],
    /// What [`Simd::spill`] took out of each quad.
    pub spills: [&'a [Spill]; 3],
    /// Each row's sum, its spills included.
    pub sums: [i32; 12],
    /// Weights that are needed soon, to be fetched evenly over this tile's time.
    pub ahead: &'a [u8],
}

/// Four inputs of one row of a quad, to be multiplied apart from the rest.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only AVX2 spills"))]
pub struct Spill {
    step: u16,
    /// The word's place in the step's line.
    place: u8,
    word: i32,
}

/// An instruction set. A value of the type proves that the processor has it.
///
/// The methods are fast only when inlined into [`Simd::run`], so kernels are `#[inline(always)]`
/// and use loops where closures would do. They also keep `zip` and `map` away from their sums: a
/// build without LTO may not inline those, and then keeps the sums in memory at half the speed.
pub trait Simd: Copy + Send + Sync {
    /// Sixteen floats.
    type V: Copy;
    /// Which set this is.
    const SET: InstructionSet;
    /// Whether there are registers enough for sixteen vectors of sums.
    const WIDE: bool;

    /// Calls `kernel` with the instructions enabled.
    fn run<T>(self, kernel: impl FnOnce() -> T) -> T;

    /// `value` in every lane.
    fn splat(self, value: f32) -> Self::V;
    /// From memory to registers.
    fn load(self, line: &Line) -> Self::V;
    /// From registers to memory.
    fn line(self, v: Self::V) -> Line;
    /// From half precision.
    fn widen(self, halves: &[f16; LANES]) -> Self::V;
    /// To the nearest in half precision.
    fn halve(self, v: Self::V) -> [f16; LANES];
    /// Packs whole numbers from -127 to 127.
    fn bytes(self, v: Self::V) -> [i32; 4];
    /// `a + b`
    fn add(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a - b`
    fn sub(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a * b`
    fn mul(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a / b`
    fn div(self, a: Self::V, b: Self::V) -> Self::V;
    /// Gives `b` where either is NaN.
    fn max(self, a: Self::V, b: Self::V) -> Self::V;
    /// Gives `b` where either is NaN.
    fn min(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a * b + c`
    fn mul_add(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    /// Moves the lowest nine bits of each float to its sign and exponent.
    fn to_exponent(self, v: Self::V) -> Self::V;
    /// Exchanges each lane `i` with lane `i ^ DISTANCE`.
    fn exchange<const DISTANCE: usize>(self, v: Self::V) -> Self::V;
    /// Readies a quad for [`Simd::products`]: moves the inputs that would overflow there to `spills`.
    #[inline(always)]
    fn spill(self, _quad: &mut [Words], _spills: &mut Vec<Spill>) {}
    /// The exact products of the first `ROWS` rows, which is 1 or a multiple of 4 unless the set is [`Self::WIDE`].
    fn products<const ROWS: usize>(self, tile: &Tile) -> [[Self::V; 2]; ROWS];
}
