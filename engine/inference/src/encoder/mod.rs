//! BERT and MPNet encoders: a state for each token of a text.

mod config;
mod cpu;
mod devices;
#[cfg(feature = "gpu")]
mod gpu;
mod layers;
mod pack;
mod weights;

use std::path::Path;
use std::sync::Arc;

use afsmc_engine_base::{EngineError, Progress, Result};

pub use self::config::EncoderConfig;
#[cfg(all(test, feature = "gpu"))]
pub(crate) use self::gpu::design;
use self::weights::EncoderWeights;
use crate::backend::Device;
use crate::pack::CALIBRATION_TEXT;
use crate::packed_file::PackedFile;
use crate::placement::place;
use crate::pool::CpuPool;
use crate::tokenizer::Tokenizer;

/// An encoder on a device.
pub struct Encoder {
    tokenizer: Tokenizer,
    /// The tokens before and after every text.
    brackets: [Vec<u32>; 2],
    weights: Arc<EncoderWeights>,
    backend: Box<dyn EncoderBackend>,
}

/// A device that holds an encoder's weights.
pub(crate) trait EncoderBackend: Send + Sync {
    /// Names the device for people.
    fn describe(&self) -> String;

    /// Each text's states after so many `layers`, as `[token][hidden]`. They do not depend on the other texts.
    fn run(&self, texts: &[Vec<u32>], layers: usize) -> Result<Vec<Vec<f32>>>;
}

impl Encoder {
    /// Loads the encoder in `folder`. Its packed weights and its converted tokenizer are kept in `cache`.
    pub fn load(
        folder: &Path,
        cache: &Path,
        device: Device,
        pool: &Arc<CpuPool>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let config = EncoderConfig::read(folder)?;
        let read_tokenizer = || Tokenizer::read(folder, config.vocabulary, cache);
        let pack = |file: &_, path: &_| {
            let tokenizer = read_tokenizer()?;
            let brackets = tokenizer.brackets()?;
            let sentence =
                |text| Ok(bracketed(&brackets, &tokenizer.text(text)?).into_iter().take(config.window()).collect());
            let calibration =
                CALIBRATION_TEXT.split_inclusive(['.', '\n']).map(sentence).collect::<Result<Vec<_>>>()?;
            pack::write((folder, &config), &calibration, (file, path), pool, progress)
        };
        let contents = EncoderWeights::contents(&config);
        let (tokenizer, packed) =
            pool.beside(read_tokenizer, || PackedFile::open((folder, cache), &contents, pool, pack));
        let (tokenizer, weights) = (tokenizer?, Arc::new(EncoderWeights::new(packed?, &config)));
        let backend = place(&weights, device, pool, cache, progress)?;
        tracing::info!(folder = %folder.display(), device = backend.describe(), "loaded an encoder");
        let brackets = tokenizer.brackets()?;
        if brackets[0].is_empty() || brackets.concat().len() > 8 {
            return Err(EngineError::UnsupportedEncoder("its tokenizer does not mark a text's start".into()));
        }
        Ok(Self { brackets, tokenizer, weights, backend })
    }

    /// Names the device that it runs on.
    pub fn device(&self) -> String {
        self.backend.describe()
    }

    /// Its shape.
    pub fn config(&self) -> &EncoderConfig {
        &self.weights.config
    }

    /// The checksums of its weights.
    pub fn fingerprint(&self) -> &[u8] {
        self.weights.packed.fingerprint()
    }

    /// A text's tokens, without brackets. The spelling of a control token is only more text.
    pub fn tokenize(&self, text: &str) -> Result<Vec<u32>> {
        self.tokenizer.text(text)
    }

    /// The most tokens that a text may have.
    pub fn room(&self) -> usize {
        self.config().window().saturating_sub(self.brackets.iter().map(Vec::len).sum())
    }

    /// How many states come before those of a text's own tokens, and how many after.
    pub fn bracket_lengths(&self) -> [usize; 2] {
        self.brackets.each_ref().map(Vec::len)
    }

    /// Each text's states after so many `layers`, as `[token][hidden]`, its brackets' included.
    ///
    /// The texts share passes, and none has any effect on another's states.
    pub fn encode(&self, texts: &[&[u32]], layers: usize) -> Result<Vec<Vec<f32>>> {
        if let Some(text) = texts.iter().find(|text| text.len() > self.room()) {
            return Err(EngineError::TooLong { tokens: text.len(), limit: self.room() });
        }
        let texts: Vec<_> = texts.iter().map(|text| bracketed(&self.brackets, text)).collect();
        let states = self.backend.run(&texts, layers.min(self.config().layers))?;
        let is_finite = |states: &Vec<f32>| states.iter().fold(true, |all, value| all & value.is_finite());
        if states.iter().all(is_finite) { Ok(states) } else { Err(EngineError::NotFinite) }
    }
}

fn bracketed([opening, closing]: &[Vec<u32>; 2], text: &[u32]) -> Vec<u32> {
    [opening, text, closing].concat()
}
