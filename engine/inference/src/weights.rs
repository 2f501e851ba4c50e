//! A language model's packed weights.
//!
//! The file holds each layer's matrices, the int8 output layer, and the embeddings in
//! half precision. Where each lies follows from the model's shape.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use afsmc_engine_base::{EngineError, Result, lock};
use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::config::{DecoderConfig, Family};
use crate::packed_file::{Contents, HEADER, PackedFile};
use crate::pool::CpuPool;
use crate::transformer::{Buffer, Projection};

/// Rows of weights in a panel.
pub(crate) const PANEL: usize = 32;

/// A model's packed weights.
pub(crate) struct Weights {
    config: DecoderConfig,
    sections: Sections,
    packed: PackedFile,
    /// Held while single embeddings are read from the file: through the map, each would keep its neighbours resident.
    cursor: Mutex<()>,
}

/// An int8 matrix. Its product with `x` is `scales * (panels · rotate(gain * x))`.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    /// One for each input: the norm's weight, times the factor that was taken out of its column.
    pub gain: &'a [f32],
    /// One for each output.
    pub scales: &'a [f32],
    /// `[output / 32][input / 4][output % 32][input % 4]`
    pub panels: &'a [u8],
    /// One for each output of an encoder's matrices, and of Qwen2's queries, keys and values. Otherwise empty.
    pub bias: &'a [f32],
    /// The weights of Qwen3's norms: those of a query head, then those of a key head. Otherwise empty.
    pub head_norms: &'a [f32],
}

/// The tables with a row for each token. Many models use one for both.
#[derive(Clone, Copy)]
pub(crate) enum EmbeddingTable {
    Input,
    Output,
}

struct Sections {
    /// The parts of each layer's matrices, and last of the output layer, in the order of [`Matrix`].
    matrices: Vec<[Range<usize>; 5]>,
    tables: [Range<usize>; 2],
}

impl Sections {
    fn new(config: &DecoderConfig) -> Self {
        let mut end = HEADER;
        let mut next = |length| {
            end += length;
            end - length..end
        };
        let extras = |part| match (part, config.family) {
            (Projection::Qkv, Family::Qwen2) => [Buffer::Qkv.width(config), 0],
            (Projection::Qkv, Family::Qwen3) => [0, 2 * config.head_dim],
            _ => [0, 0],
        };
        let layer = Projection::ALL.map(|part| (part.outputs(config), part.source().width(config), extras(part)));
        let head = (config.vocabulary.next_multiple_of(PANEL), config.hidden, [0, 0]);
        let shapes = std::iter::repeat_n(layer, config.layers).flatten().chain([head]);
        let lengths = shapes
            .map(|(outputs, inputs, [bias, norms])| [inputs * 4, outputs * 4, outputs * inputs, bias * 4, norms * 4]);
        let matrices = lengths.map(|lengths| lengths.map(&mut next)).collect();
        let input = next(config.vocabulary * config.hidden * 2);
        let output = if config.tied { input.clone() } else { next(input.len()) };
        Self { matrices, tables: [input, output] }
    }
}

impl Weights {
    /// Opens the packed form of the model in `folder`. A missing, stale or damaged one is made anew, by `pack`.
    pub(crate) fn open(
        folder: &Path,
        config: &DecoderConfig,
        cache: &Path,
        pool: &CpuPool,
        pack: impl FnOnce(&File, &Path) -> Result<()>,
    ) -> Result<Self> {
        let sections = Sections::new(config);
        let (layers_end, end) =
            (sections.matrices[config.layers * Projection::ALL.len()][0].start, sections.tables[1].end);
        let contents = Contents { shape: format!("{config:?}"), layers_end, end };
        PackedFile::open((folder, cache), &contents, pool, pack).map(|packed| Self::new(packed, config))
    }

    pub(crate) fn new(packed: PackedFile, config: &DecoderConfig) -> Self {
        Self { config: config.clone(), sections: Sections::new(config), packed, cursor: Mutex::default() }
    }

    pub(crate) fn config(&self) -> &DecoderConfig {
        &self.config
    }

    /// The checksums of the contents.
    pub(crate) fn fingerprint(&self) -> &[u8] {
        self.packed.fingerprint()
    }

    pub(crate) fn matrix(&self, layer: usize, projection: Projection) -> Matrix<'_> {
        self.nth_matrix(layer * Projection::ALL.len() + projection as usize)
    }

    /// The output layer. Its gain is the final norm's weight alone.
    pub(crate) fn head(&self) -> Matrix<'_> {
        self.nth_matrix(self.sections.matrices.len() - 1)
    }

    fn nth_matrix(&self, index: usize) -> Matrix<'_> {
        let [gain, scales, panels, bias, head_norms] =
            self.sections.matrices[index].clone().map(|at| &self.packed.bytes[at]);
        let [gain, scales, bias, head_norms] = [gain, scales, bias, head_norms].map(cast_slice);
        Matrix { gain, scales, panels, bias, head_norms }
    }

    /// A token's embedding, through the map.
    #[cfg(feature = "gpu")]
    pub(crate) fn embedding(&self, token: u32) -> &[u8] {
        let bytes = self.config.hidden * size_of::<f16>();
        &self.packed.bytes[self.sections.tables[EmbeddingTable::Input as usize].start + token as usize * bytes..]
            [..bytes]
    }

    /// The rows of `table` for `tokens`, one after another.
    pub(crate) fn lookup(&self, table: EmbeddingTable, tokens: impl IntoIterator<Item = u32>) -> Result<Vec<f32>> {
        let (mut file, _guard) = (&self.packed.file, lock(&self.cursor));
        let mut row = vec![f16::ZERO; self.config.hidden];
        let mut rows = Vec::new();
        for token in tokens {
            let start = self.sections.tables[table as usize].start + token as usize * row.len() * 2;
            file.seek(SeekFrom::Start(start as u64))
                .and_then(|_| file.read_exact(cast_slice_mut(&mut row)))
                .map_err(EngineError::reading(&self.packed.path))?;
            rows.extend_from_slice(&row);
        }
        Ok(rows.to_f32_vec())
    }
}
