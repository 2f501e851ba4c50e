//! The few operations that differ between instruction sets. Every kernel is written once on top.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod portable;

use bytemuck::{Pod, Zeroable};
use half::f16;

#[cfg(target_arch = "x86_64")]
pub(crate) use self::{avx2::Avx2, avx512::Avx512};
use crate::error::{EngineError, Result};
use crate::files::variable;
pub(crate) use portable::Portable;

/// Floats in a vector.
pub(crate) const LANES: usize = 16;

/// A cache line of floats.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [f32; LANES]);

/// A cache line of half-precision floats.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Halves(pub [[f16; LANES]; 2]);

/// A cache line of int8 values, in words of four.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Words(pub [i32; LANES]);

/// Sixteen inputs of a panel of 32 outputs: for each word of inputs, that word of every output.
pub(crate) type PanelStep = [[Words; 2]; 4];

/// Up to twelve rows of activations against one panel of weights.
#[derive(Clone, Copy)]
pub(crate) struct Tile<'a> {
    pub panel: &'a [PanelStep],
    /// Four rows each. A line holds sixteen inputs of each row, and goes with one step.
    pub quads: [&'a [Words]; 3],
    /// Each row's sum.
    pub sums: [i32; 12],
    /// Weights that are needed soon, to be fetched evenly over this tile's time.
    pub ahead: &'a [u8],
}

/// An instruction set. A value of the type proves that the processor has it.
///
/// The methods are fast only when inlined into [`Simd::run`], so kernels are `#[inline(always)]`
/// and use loops where closures would do.
pub(crate) trait Simd: Copy + Send + Sync {
    /// Sixteen floats.
    type V: Copy;
    /// Whether there are registers enough for sixteen vectors of sums.
    const WIDE: bool;

    /// Calls `kernel` with the instructions enabled.
    fn run<T>(self, kernel: impl FnOnce() -> T) -> T;

    fn splat(self, value: f32) -> Self::V;
    fn load(self, line: &Line) -> Self::V;
    fn line(self, v: Self::V) -> Line;
    fn widen(self, halves: &[f16; LANES]) -> Self::V;
    fn halve(self, v: Self::V) -> [f16; LANES];
    /// Packs whole numbers from -127 to 127.
    fn bytes(self, v: Self::V) -> [i32; 4];
    fn add(self, a: Self::V, b: Self::V) -> Self::V;
    fn sub(self, a: Self::V, b: Self::V) -> Self::V;
    fn mul(self, a: Self::V, b: Self::V) -> Self::V;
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
    /// The exact products of the first `ROWS` rows, which is 1 or a multiple of 4.
    fn products<const ROWS: usize>(self, tile: &Tile) -> [[Self::V; 2]; ROWS];
}

/// A family of CPU kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    /// AVX-512 with VNNI.
    Avx512,
    /// AVX2 with FMA and F16C.
    Avx2,
    /// Plain Rust, for every processor.
    Portable,
}

/// Evaluates `$body` with `$simd` bound to the [`Simd`] of an [`InstructionSet`].
macro_rules! with_simd {
    ($set:expr, |$simd:ident| $body:expr) => {
        match $set {
            #[cfg(target_arch = "x86_64")]
            $crate::InstructionSet::Avx512 if let Some($simd) = $crate::cpu::simd::Avx512::new() => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::InstructionSet::Avx2 if let Some($simd) = $crate::cpu::simd::Avx2::new() => $body,
            _ => {
                let $simd = $crate::cpu::simd::Portable;
                $body
            }
        }
    };
}
pub(crate) use with_simd;

impl InstructionSet {
    /// Those that this processor can run, the fastest first.
    pub fn available() -> Vec<Self> {
        let sets = [
            #[cfg(target_arch = "x86_64")]
            Avx512::new().map(|_| Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            Avx2::new().map(|_| Self::Avx2),
            Some(Self::Portable),
        ];
        sets.into_iter().flatten().collect()
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512",
            Self::Avx2 => "avx2",
            Self::Portable => "portable",
        }
    }

    pub(crate) fn select(wanted: Option<Self>) -> Result<Self> {
        let available = Self::available();
        let wanted = wanted.map(|set| set.name().into()).or_else(|| variable("AFSMC_SIMD"));
        let Some(wanted) = wanted else { return Ok(available[0]) };
        available.iter().copied().find(|set| set.name() == wanted).ok_or_else(|| {
            let names = available.iter().map(|set| set.name()).collect::<Vec<_>>().join(", ");
            EngineError::Cpu(format!("`{wanted}` is not among those this processor runs: {names}"))
        })
    }
}

/// Defines [`Simd`] methods whose bodies are intrinsics of the implementing instruction set.
#[cfg(target_arch = "x86_64")]
macro_rules! intrinsics {
    ($(fn $name:ident $(<const $n:ident: usize>)? ($($arg:ident: $kind:ty),*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name $(<const $n: usize>)? (self, $($arg: $kind),*) -> $result {
            // SAFETY: `self` proves that the instructions exist, and no body dereferences a pointer.
            unsafe { $body }
        }
    )*};
}
#[cfg(target_arch = "x86_64")]
use intrinsics;
