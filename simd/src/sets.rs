//! Choosing an instruction set at run time.

/// A family of CPU kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    /// AVX-512 with VNNI.
    Avx512,
    /// AVX2 with AVX-VNNI.
    AvxVnni,
    /// AVX2 with FMA and F16C.
    Avx2,
    /// NEON with dot products.
    NeonDot,
    /// NEON, which every 64-bit Arm processor has.
    Neon,
    /// Plain Rust, for every processor.
    Portable,
}

/// Evaluates `$body` with `$simd` bound to the [`Simd`](crate::Simd) of an [`InstructionSet`], or to
/// the portable one if the processor lacks that.
#[macro_export]
macro_rules! with_simd {
    ($set:expr, |$simd:ident| $body:expr) => {
        $crate::with_simd!($set, |$simd| $body, among [
            ("x86_64", Avx512, $crate::Avx512),
            ("x86_64", AvxVnni, $crate::Avx2<true>),
            ("x86_64", Avx2, $crate::Avx2<false>),
            ("aarch64", NeonDot, $crate::Neon<true>),
            ("aarch64", Neon, $crate::Neon<false>)
        ])
    };
    ($set:expr, |$simd:ident| $body:expr, among [$(($arch:literal, $variant:ident, $kind:ty)),*]) => {
        'found: {
            $(
                #[cfg(target_arch = $arch)]
                if let ($crate::InstructionSet::$variant, Some($simd)) = ($set, <$kind>::new()) {
                    break 'found ($body);
                }
            )*
            let $simd = $crate::Portable;
            $body
        }
    };
}

impl InstructionSet {
    /// Those that this processor can run, the fastest first.
    pub fn available() -> Vec<Self> {
        fn set_of<S: crate::Simd>(_: S) -> InstructionSet {
            S::SET
        }
        let all = [Self::Avx512, Self::AvxVnni, Self::Avx2, Self::NeonDot, Self::Neon, Self::Portable];
        all.into_iter().filter(|&set| with_simd!(set, |simd| set_of(simd)) == set).collect()
    }

    /// As `AFSMC_SIMD` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Avx512 => "avx512",
            Self::AvxVnni => "avx-vnni",
            Self::Avx2 => "avx2",
            Self::NeonDot => "neon-dot",
            Self::Neon => "neon",
            Self::Portable => "portable",
        }
    }
}
