//! The packed weights: made once from a model's safetensors, then checked and mapped at each start.
//!
//! The file holds a header, each layer's matrices, the int8 output layer, and the embeddings in
//! half precision. Where each lies follows from the model's shape.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use half::slice::HalfFloatSliceExt;
use memmap2::Mmap;
use sha2::{Digest, Sha256};

use crate::config::{DecoderConfig, Family};
use crate::map::map;
use crate::pool::CpuPool;
use crate::transformer::{Buffer, Projection};
use afsmc_engine_base::files::{hex, lock_file, write_whole};
use afsmc_engine_base::lock;
use afsmc_engine_base::model_folder::weight_files;
use afsmc_engine_base::{EngineError, Result};

/// Changes whenever the file's layout or the way to its contents does.
const FORMAT: u32 = 4;
/// The header is a stamp of the source, a checksum of the rest, and zeros.
pub(crate) const HEADER: usize = 64;
/// Rows of weights in a panel.
pub(crate) const PANEL: usize = 32;

/// A model's packed weights.
pub(crate) struct Weights {
    config: DecoderConfig,
    sections: Sections,
    bytes: Mmap,
    /// Single embeddings are read from here: through the map, each would keep its neighbours resident.
    file: Mutex<File>,
    path: PathBuf,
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
    /// One for each output of Qwen2's queries, keys and values. Otherwise empty.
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
        let place = fs::canonicalize(folder).map_err(EngineError::reading(folder))?;
        let name = hex(&Sha256::digest(place.as_os_str().as_encoded_bytes())[..12]);
        // Two versions of afsmc on one machine would otherwise pack over each other at every start.
        let path = cache.join("weights").join(format!("{name}-{FORMAT}.int8"));
        let stamp = stamp(folder, config)?;
        let intact = || Self::checked(&path, config, &stamp, pool);
        if let Ok(weights) = intact() {
            return Ok(weights);
        }
        let _lock = lock_file(&path.with_extension("lock"))?;
        // Another process may have packed it while this one waited.
        if let Ok(weights) = intact() {
            return Ok(weights);
        }
        write_whole(&path, |file| {
            tracing::info!(path = %path.display(), "packing the weights");
            pack(file, &path)?;
            let seal = |mut file: &File| {
                let header = header(&stamp, file, config, pool, &map(file)?)?;
                file.rewind()?;
                io::Write::write_all(&mut file, &header)
            };
            seal(file).map_err(EngineError::writing(&path))
        })?;
        intact().map_err(EngineError::reading(&path))
    }

    fn checked(path: &Path, config: &DecoderConfig, stamp: &[u8], pool: &CpuPool) -> io::Result<Self> {
        let file = File::open(path)?;
        let weights = Self::unchecked(file.try_clone()?, path, config)?;
        let bytes = &weights.bytes;
        if !bytes.starts_with(stamp) || bytes[..HEADER] != header(stamp, &file, config, pool, bytes)? {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(weights)
    }

    pub(crate) fn unchecked(file: File, path: &Path, config: &DecoderConfig) -> io::Result<Self> {
        let (bytes, sections) = (map(&file)?, Sections::new(config));
        if bytes.len() != sections.tables[1].end {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(Self { config: config.clone(), sections, bytes, file: file.into(), path: path.into() })
    }

    pub(crate) fn config(&self) -> &DecoderConfig {
        &self.config
    }

    /// The checksums of the contents.
    pub(crate) fn fingerprint(&self) -> &[u8] {
        &self.bytes[32..HEADER]
    }

    pub(crate) fn matrix(&self, layer: usize, projection: Projection) -> Matrix<'_> {
        self.nth_matrix(layer * Projection::ALL.len() + projection as usize)
    }

    /// The output layer. Its gain is the final norm's weight alone.
    pub(crate) fn head(&self) -> Matrix<'_> {
        self.nth_matrix(self.sections.matrices.len() - 1)
    }

    fn nth_matrix(&self, index: usize) -> Matrix<'_> {
        let [gain, scales, panels, bias, head_norms] = self.sections.matrices[index].clone().map(|at| &self.bytes[at]);
        let [gain, scales, bias, head_norms] = [gain, scales, bias, head_norms].map(cast_slice);
        Matrix { gain, scales, panels, bias, head_norms }
    }

    /// The logit of `token` after the last, normalised `state`, from the output layer in half precision.
    pub(crate) fn logit(&self, state: &[f32], token: u32) -> Result<f32> {
        let terms = state.iter().zip(self.head().gain).zip(self.lookup(EmbeddingTable::Output, [token])?);
        Ok(terms.map(|((state, gain), weight)| state * gain * weight).sum())
    }

    /// The rows of `table` for `tokens`, one after another.
    pub(crate) fn lookup(&self, table: EmbeddingTable, tokens: impl IntoIterator<Item = u32>) -> Result<Vec<f32>> {
        let mut file = lock(&self.file);
        let mut row = vec![f16::ZERO; self.config.hidden];
        let mut rows = Vec::new();
        for token in tokens {
            let start = self.sections.tables[table as usize].start + token as usize * row.len() * 2;
            file.seek(SeekFrom::Start(start as u64))
                .and_then(|_| file.read_exact(cast_slice_mut(&mut row)))
                .map_err(EngineError::reading(&self.path))?;
            rows.extend_from_slice(&row);
        }
        Ok(rows.to_f32_vec())
    }
}

/// Identifies the source and the format, without reading the weights.
fn stamp(folder: &Path, config: &DecoderConfig) -> Result<Vec<u8>> {
    let mut facts = format!("afsmc weights {FORMAT} {config:?}");
    for name in weight_files(folder)? {
        let path = folder.join(name);
        let file = fs::metadata(&path).map_err(EngineError::reading(&path))?;
        facts += &format!(" {} {:?}", file.len(), file.modified().ok());
    }
    Ok(Sha256::digest(facts.as_bytes()).to_vec())
}

/// The header that belongs to a file's contents.
fn header(stamp: &[u8], file: &File, config: &DecoderConfig, pool: &CpuPool, bytes: &[u8]) -> io::Result<[u8; HEADER]> {
    let layers = HEADER..Sections::new(config).matrices[config.layers * Projection::ALL.len()][0].start;
    // Every probe needs the layers, so checking them is also how they are paged in. The rest is
    // checked through a map of its own, and does not stay resident.
    let rest = checksum(&map(file)?[layers.end..], pool);
    let layers = checksum(&bytes[layers], pool);
    let mut header = [0; HEADER];
    header[..32].copy_from_slice(stamp);
    header[32..48].copy_from_slice(cast_slice(&[layers, rest]));
    Ok(header)
}

/// Fletcher's two running sums over eight lanes: as fast as memory, and enough to notice damage.
fn checksum(bytes: &[u8], pool: &CpuPool) -> u64 {
    fn mix(hash: u64, word: u64) -> u64 {
        (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
    }
    let chunks = cast_slice::<_, [u64; 8]>(bytes).chunks(1 << 15);
    let mut hashes = vec![0; chunks.len()];
    let hash_chunk = |(): &mut (), _, (chunk, hash): (&[[u64; 8]], &mut u64)| {
        let (mut plain, mut running) = ([0u64; 8], [0u64; 8]);
        for words in chunk {
            for lane in 0..8 {
                plain[lane] = plain[lane].wrapping_add(words[lane]);
                running[lane] = running[lane].wrapping_add(plain[lane]);
            }
        }
        *hash = plain.into_iter().chain(running).fold(1, mix);
    };
    pool.session(|| pool.for_each(chunks.zip(&mut hashes), hash_chunk));
    hashes.into_iter().fold(1, mix)
}
