//! A model's own weights, in one safetensors file or several.

use std::fs::File;
use std::path::{Path, PathBuf};

use half::f16;
use memmap2::Mmap;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};

use crate::map::map;
use afsmc_engine_base::model_folder::weight_files;
use afsmc_engine_base::{EngineError, Result};

/// The tensors in a model's folder.
pub(crate) struct Checkpoint {
    folder: PathBuf,
    shards: Vec<Shard>,
}

struct Shard {
    bytes: Mmap,
    /// Where the header ends.
    start: usize,
    header: Metadata,
}

/// A matrix, or a vector as its one row.
#[derive(Clone, Copy)]
pub(crate) struct Tensor<'a> {
    bytes: &'a [u8],
    kind: Dtype,
}

impl Checkpoint {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let mut shards = Vec::new();
        for name in weight_files(folder)? {
            let path = folder.join(name);
            let bytes = File::open(&path).and_then(|file| map(&file));
            let bytes = bytes.map_err(EngineError::reading(&path))?;
            if bytes.starts_with(b"version https://git-lfs") {
                return Err(EngineError::damaged(&path, "it is only a Git LFS pointer"));
            }
            let (length, header) =
                SafeTensors::read_metadata(&bytes).map_err(|cause| EngineError::damaged(&path, cause))?;
            shards.push(Shard { bytes, start: size_of::<u64>() + length, header });
        }
        Ok(Self { folder: folder.into(), shards })
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.shards.iter().any(|shard| shard.header.info(name).is_some())
    }

    /// The tensor `name`, which must have this shape and only finite values.
    pub(crate) fn tensor(&self, name: &str, shape: &[usize]) -> Result<Tensor<'_>> {
        let damaged = |cause| EngineError::damaged(&self.folder, format!("`{name}` {cause}"));
        let found = self.shards.iter().find_map(|shard| Some((shard, shard.header.info(name)?)));
        let (shard, info) = found.ok_or_else(|| damaged("is missing".into()))?;
        let (start, end) = info.data_offsets;
        let bytes = &shard.bytes[shard.start..][start..end];
        let finite = match info.dtype {
            Dtype::BF16 => all_finite::<2>(bytes, 0x7f80),
            Dtype::F16 => all_finite::<2>(bytes, 0x7c00),
            Dtype::F32 => all_finite::<4>(bytes, 0x7f80),
            other => {
                return Err(EngineError::Unsupported(format!("`{name}` is stored as {other}")));
            }
        };
        if info.shape != shape {
            return Err(damaged(format!("is {:?}, and config.json says {shape:?}", info.shape)));
        }
        if !finite {
            return Err(damaged("holds values that are not finite".into()));
        }
        Ok(Tensor { bytes, kind: info.dtype })
    }
}

/// Whether no float of `SIZE` bytes has all the `exponent` bits set in its upper two.
fn all_finite<const SIZE: usize>(bytes: &[u8], exponent: u16) -> bool {
    let upper = |float: &[u8; SIZE]| u16::from_le_bytes([float[SIZE - 2], float[SIZE - 1]]);
    bytes.as_chunks().0.iter().fold(true, |all, float| all & (upper(float) & exponent != exponent))
}

impl Tensor<'_> {
    /// Reads row `index`, which is as wide as `out`.
    pub(crate) fn read_row(&self, index: usize, out: &mut [f32]) {
        fn convert<const SIZE: usize>(bytes: &[u8], index: usize, out: &mut [f32], float: impl Fn([u8; SIZE]) -> f32) {
            let row = &bytes.as_chunks().0[index * out.len()..];
            out.iter_mut().zip(row).for_each(|(out, &bytes)| *out = float(bytes));
        }
        match self.kind {
            Dtype::BF16 => convert(self.bytes, index, out, |[a, b]| f32::from_le_bytes([0, 0, a, b])),
            Dtype::F16 => convert(self.bytes, index, out, |half| f16::from_le_bytes(half).to_f32()),
            _ => convert(self.bytes, index, out, f32::from_le_bytes),
        }
    }
}
