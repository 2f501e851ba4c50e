//! A language model on a device.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use afsmc_engine_base::{EngineError, Progress, Result};

use crate::backend::{Backend, Device, GpuWork};
use crate::chat::{ChatTemplate, TurnTemplate};
use crate::config::DecoderConfig;
use crate::cpu::Cpu;
use crate::pack;
use crate::placement::{Placeable, place};
use crate::pool::CpuPool;
use crate::sequence::Sequence;
use crate::shared_device::SharedDevice;
use crate::tokenizer::{Encode, Tokenizer};
use crate::trie::Trie;
use crate::weights::{EmbeddingTable, Weights};

/// The most candidates in a probe, and the most tokens in one.
const MAX_CANDIDATES: usize = 255;
const MAX_CANDIDATE_TOKENS: usize = 64;

/// A language model on a device. Its clones share the weights.
#[derive(Clone)]
pub struct LanguageModel {
    pub(crate) tokenizer: Arc<Tokenizer>,
    folder: PathBuf,
    template: Arc<OnceLock<ChatTemplate>>,
    pub(crate) weights: Arc<Weights>,
    backend: Arc<dyn Backend>,
    /// The tokens that can follow a complete candidate.
    endings: Vec<u32>,
}

impl LanguageModel {
    /// Loads the model in `folder`. Its packed weights and its converted tokenizer are kept in `cache`.
    pub fn load(
        folder: &Path,
        cache: &Path,
        device: Device,
        pool: &Arc<CpuPool>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let config = DecoderConfig::read(folder)?;
        let (tokenizer, backend) = pool.beside(
            || Tokenizer::read(folder, config.vocabulary, cache),
            || {
                let pack = |file: &_, path: &_| pack::write((folder, cache), &config, (file, path), pool, progress);
                let weights = Arc::new(Weights::open(folder, &config, cache, pool, pack)?);
                place(&weights, device, pool, cache, progress).map(|backend| (backend, weights))
            },
        );
        let (tokenizer, (backend, weights)) = (Arc::new(tokenizer?), backend?);
        // The cap bounds the logits that one probe reads.
        let mut endings: Vec<u32> = config.stops.iter().copied().take(16).collect();
        for mark in ["\n", ".", ",", ":"] {
            endings.extend(tokenizer.after(Tokenizer::text, "a", mark)?.first());
        }
        tracing::info!(folder = %folder.display(), device = backend.describe(), "loaded a language model");
        let (folder, backend) = (folder.into(), backend.into());
        Ok(Self { tokenizer, folder, template: Arc::default(), weights, backend, endings })
    }

    /// Names the device that the model runs on, such as `CPU (avx2, 8 threads)`.
    pub fn device(&self) -> String {
        self.backend.describe()
    }

    /// What its passes have asked of the GPU so far. `None` on the CPU.
    pub fn gpu_work(&self) -> Option<GpuWork> {
        self.backend.gpu_work()
    }

    /// Its tokenizer, which its clones share.
    pub fn tokenizer(&self) -> &Arc<Tokenizer> {
        &self.tokenizer
    }

    /// Its shape.
    pub fn config(&self) -> &DecoderConfig {
        self.weights.config()
    }

    /// The checksums of its weights.
    pub fn fingerprint(&self) -> &[u8] {
        self.weights.fingerprint()
    }

    /// The tokens' embeddings, one after another.
    pub fn embeddings(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        self.weights.lookup(EmbeddingTable::Input, tokens.iter().copied())
    }

    /// What its chat template puts around a first and only message.
    pub fn single_turn(&self) -> Result<TurnTemplate> {
        self.template()?.frame(&self.tokenizer)
    }

    /// Reads the chat template now, so that the folder is not needed again.
    pub fn read_template(&self) -> Result<()> {
        self.template().map(drop)
    }

    pub(crate) fn template(&self) -> Result<&ChatTemplate> {
        match self.template.get() {
            Some(template) => Ok(template),
            None => ChatTemplate::read(&self.folder).map(|template| self.template.get_or_init(|| template)),
        }
    }

    /// An empty cache to run prompts on.
    pub fn new_sequence(&self) -> Sequence {
        Sequence::new(&*self.backend, self.weights.config())
    }

    /// The places at which these candidates' tokens part ways.
    pub fn trie(&self, candidates: &[Vec<u32>]) -> Result<Trie> {
        Trie::new(candidates, &self.endings)
    }

    /// Each candidate's tokens after `context`, if the candidates are within the limits. `lead` comes before each.
    pub fn spell(&self, encode: Encode, [context, lead]: [&str; 2], candidates: &[String]) -> Result<Vec<Vec<u32>>> {
        let count = candidates.len();
        if !(1..=MAX_CANDIDATES).contains(&count) {
            return Err(EngineError::BadRequest(format!(
                "a probe takes 1 to {MAX_CANDIDATES} candidates, not {count}"
            )));
        }
        let spell = |(index, candidate): (usize, &String)| match self.tokenizer.after(
            encode,
            context,
            &format!("{lead}{candidate}"),
        )? {
            tokens if !candidate.is_empty() && (1..=MAX_CANDIDATE_TOKENS).contains(&tokens.len()) => Ok(tokens),
            _ => {
                Err(EngineError::BadRequest(format!("candidate {index} must have 1 to {MAX_CANDIDATE_TOKENS} tokens")))
            }
        };
        candidates.iter().enumerate().map(spell).collect()
    }
}

impl Placeable for Arc<Weights> {
    type Backend = dyn Backend;

    fn shape(&self) -> String {
        format!("{:?}", self.config())
    }

    fn on_cpu(&self, pool: &Arc<CpuPool>) -> Box<dyn Backend> {
        SharedDevice::backend(Cpu::new(self.clone(), pool.clone()))
    }

    #[cfg(feature = "gpu")]
    fn on_gpu(&self, context: crate::gpu::GpuContext) -> Result<Box<dyn Backend>> {
        crate::gpu::GpuDecoder::new(self, context).map(SharedDevice::backend)
    }

    #[cfg(feature = "gpu")]
    fn run_trial(&self, backend: &dyn Backend, tokens: usize) -> Result<()> {
        let rows: Vec<_> = (0..tokens).map(|slot| crate::backend::Row::plain(0, slot)).collect();
        backend.new_cache().fill(&rows)
    }
}
