//! Loading a model onto a device.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use afsmc_simd::InstructionSet;

use crate::backend::Backend;
use crate::chat::Template;
use crate::config::Config;
use crate::conversation::Sampling;
use crate::cpu::{Cpu, Pool};
use crate::error::Result;
use crate::files::{path_variable, user_cache};
use crate::gpu::{Gpu, GpuWork};
use crate::hub::Hub;
use crate::sequence::Sequence;
use crate::server::ServerOptions;
use crate::tokenizer::Tokenizer;
use crate::trie::Trie;
use crate::weights::Weights;

/// The model that is used when none is named.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

pub(crate) const MAX_CHOICES: usize = 255;

/// A language model on a device, ready for probes. Its clones share the weights.
#[derive(Clone)]
pub struct Model {
    pub(crate) tokenizer: Arc<Tokenizer>,
    folder: PathBuf,
    template: Arc<OnceLock<Template>>,
    pub(crate) weights: Arc<Weights>,
    /// The folder for what is worked out once and kept.
    pub(crate) cache: PathBuf,
    backend: Arc<dyn Backend>,
    /// The tokens that can follow a complete candidate.
    endings: Vec<u32>,
}

/// Where and how a model runs. The default takes the usual environment variables into account.
#[derive(Clone, Default)]
pub struct LoadOptions {
    /// The kind of device.
    pub device: Device,
    /// The most CPU threads. By default, and at most, one a core.
    pub threads: Option<NonZeroUsize>,
    /// The CPU kernels. By default those that `AFSMC_SIMD` names, or else the widest that can run.
    pub instructions: Option<InstructionSet>,
    /// The folder for packed weights and fitted probes. By default `AFSMC_CACHE`, or else `~/.cache/afsmc`.
    pub cache: Option<PathBuf>,
    /// Where named models come from.
    pub hub: Hub,
    /// How models on servers are reached.
    pub server: ServerOptions,
    /// How a machine's conversation generates.
    pub sampling: Sampling,
    /// Its system prompt, in place of the chat template's own.
    pub system: Option<String>,
}

impl LoadOptions {
    pub(crate) fn cache_folder(&self) -> PathBuf {
        let cache = self.cache.clone().or_else(|| path_variable("AFSMC_CACHE"));
        cache.unwrap_or_else(|| user_cache().join("afsmc"))
    }
}

/// The kind of device to run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// A real GPU if one can hold the model, or else the CPU.
    #[default]
    Auto,
    /// The CPU kernels.
    Cpu,
    /// Any wgpu adapter, a software one too.
    Gpu,
}

/// The steps that may take a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Files are arriving. The first report comes before any weights do.
    Downloading {
        /// Bytes so far.
        done: u64,
        /// Bytes in all.
        total: u64,
    },
    /// Weights are being turned into int8.
    Packing {
        /// Steps so far.
        done: u64,
        /// Steps in all.
        total: u64,
    },
    /// A question's examples are being read.
    Fitting {
        /// Examples so far.
        done: u64,
        /// Examples in all.
        total: u64,
    },
    /// A busy server has asked for a pause.
    Waiting {
        /// How long it lasts.
        seconds: u64,
    },
    /// A question is being measured on labelled examples.
    Answering {
        /// Answers so far.
        done: u64,
        /// Answers in all.
        total: u64,
    },
}

impl Model {
    /// Loads the model in the folder `spec`, or else the one with that Hugging Face name.
    pub fn load(spec: &str, options: &LoadOptions, mut progress: impl FnMut(Progress)) -> Result<Self> {
        let pool = Arc::new(Pool::new(options.threads, options.instructions)?);
        let folder = options.hub.locate(spec, &mut progress)?;
        let config = Config::read(&folder)?;
        let cache = options.cache_folder();
        let (tokenizer, backend) = pool.beside(
            || Tokenizer::read(&folder, config.vocabulary, &cache),
            || {
                let weights = Arc::new(Weights::open(&folder, &config, &cache, &pool, &mut progress)?);
                place(&weights, options.device, pool.clone()).map(|backend| (backend, weights))
            },
        );
        let (tokenizer, (backend, weights)) = (Arc::new(tokenizer?), backend?);
        // The cap bounds the logits that one probe reads.
        let mut endings: Vec<u32> = config.stops.iter().copied().take(16).collect();
        for mark in ["\n", ".", ",", ":"] {
            endings.extend(tokenizer.after(Tokenizer::text, "a", mark)?.first());
        }
        Ok(Self { tokenizer, folder, template: Arc::default(), weights, cache, backend: backend.into(), endings })
    }

    /// Names the device that the model runs on, such as `CPU (avx2, 8 threads)`.
    pub fn device(&self) -> String {
        self.backend.describe()
    }

    /// The chat template. It is read when it is first needed, and kept whatever becomes of the folder.
    pub(crate) fn template(&self) -> Result<&Template> {
        match self.template.get() {
            Some(template) => Ok(template),
            None => Template::read(&self.folder).map(|template| self.template.get_or_init(|| template)),
        }
    }

    /// What its passes have asked of the GPU so far. `None` on the CPU.
    pub fn gpu_work(&self) -> Option<GpuWork> {
        self.backend.gpu_work()
    }

    pub(crate) fn new_sequence(&self) -> Sequence {
        Sequence::new(&*self.backend, self.weights.config())
    }

    pub(crate) fn trie(&self, candidates: &[Vec<u32>]) -> Result<Trie> {
        Trie::new(candidates, &self.endings)
    }
}

fn place(weights: &Arc<Weights>, device: Device, pool: Arc<Pool>) -> Result<Box<dyn Backend>> {
    Ok(match device {
        Device::Gpu => Box::new(Gpu::new(weights, true)?),
        Device::Auto if let Ok(gpu) = Gpu::new(weights, false) => Box::new(gpu),
        Device::Auto | Device::Cpu => Box::new(Cpu::new(weights.clone(), pool)),
    })
}
