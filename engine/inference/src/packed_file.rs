//! The file of a model's packed weights: made once from its safetensors, then checked and mapped at each start.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use afsmc_engine_base::files::{hex, lock_file, write_whole};
use afsmc_engine_base::model_folder::weight_files;
use afsmc_engine_base::{EngineError, Result};
use bytemuck::cast_slice;
use memmap2::Mmap;
use sha2::{Digest, Sha256};

use crate::map::map;
use crate::pool::CpuPool;

/// Changes whenever the file's layout or the way to its contents does.
const FORMAT: u32 = 4;
/// The header is a stamp of the source, a checksum of the rest, and zeros.
pub(crate) const HEADER: usize = 64;

pub(crate) struct PackedFile {
    pub bytes: Mmap,
    pub file: File,
    pub path: PathBuf,
}

/// What a file is to hold.
pub(crate) struct Contents {
    /// The model's shape, in any words.
    pub shape: String,
    /// Where the part ends that every pass reads, and where the file does.
    pub layers_end: usize,
    pub end: usize,
}

impl PackedFile {
    /// Opens the packed form of the model in `folder`. A missing, stale or damaged one is made anew, by `pack`.
    pub(crate) fn open(
        (folder, cache): (&Path, &Path),
        contents: &Contents,
        pool: &CpuPool,
        pack: impl FnOnce(&File, &Path) -> Result<()>,
    ) -> Result<Self> {
        let place = fs::canonicalize(folder).map_err(EngineError::reading(folder))?;
        let name = hex(&Sha256::digest(place.as_os_str().as_encoded_bytes())[..12]);
        // Two versions of afsmc on one machine would otherwise pack over each other at every start.
        let path = cache.join("weights").join(format!("{name}-{FORMAT}.int8"));
        let stamp = stamp(folder, &contents.shape)?;
        let intact = || {
            let packed = Self::unchecked(File::open(&path)?, &path)?;
            let is_intact = packed.bytes.len() == contents.end
                && packed.bytes.starts_with(&stamp)
                && packed.bytes[..HEADER] == packed.header(&stamp, contents, pool)?;
            if is_intact { Ok(packed) } else { Err(io::ErrorKind::InvalidData.into()) }
        };
        if let Ok(packed) = intact() {
            return Ok(packed);
        }
        let _lock = lock_file(&path.with_extension("lock"))?;
        // Another process may have packed it while this one waited.
        if let Ok(packed) = intact() {
            return Ok(packed);
        }
        write_whole(&path, |file| {
            tracing::info!(path = %path.display(), "packing the weights");
            pack(file, &path)?;
            let mut seal = || {
                let header = Self::unchecked(file.try_clone()?, &path)?.header(&stamp, contents, pool)?;
                file.rewind().and_then(|()| file.write_all(&header))
            };
            seal().map_err(EngineError::writing(&path))
        })?;
        intact().map_err(EngineError::reading(&path))
    }

    /// For a file that is still being packed.
    pub(crate) fn unchecked(file: File, path: &Path) -> io::Result<Self> {
        Ok(Self { bytes: map(&file)?, file, path: path.into() })
    }

    /// The checksums of the contents.
    pub(crate) fn fingerprint(&self) -> &[u8] {
        &self.bytes[32..HEADER]
    }

    fn header(&self, stamp: &[u8], contents: &Contents, pool: &CpuPool) -> io::Result<[u8; HEADER]> {
        // Every probe needs the layers, so checking them is also how they are paged in. The rest is
        // checked through a map of its own, and does not stay resident.
        let rest = checksum(&map(&self.file)?[contents.layers_end..], pool);
        let layers = checksum(&self.bytes[HEADER..contents.layers_end], pool);
        let mut header = [0; HEADER];
        header[..32].copy_from_slice(stamp);
        header[32..48].copy_from_slice(cast_slice(&[layers, rest]));
        Ok(header)
    }
}

/// Identifies the source and the format, without reading the weights.
fn stamp(folder: &Path, shape: &str) -> Result<Vec<u8>> {
    let mut facts = format!("afsmc weights {FORMAT} {shape}");
    for name in weight_files(folder)? {
        let path = folder.join(name);
        let file = fs::metadata(&path).map_err(EngineError::reading(&path))?;
        facts += &format!(" {} {:?}", file.len(), file.modified().ok());
    }
    Ok(Sha256::digest(facts.as_bytes()).to_vec())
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
