//! Finding a model and loading it.

use std::num::NonZeroUsize;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use afsmc_engine_base::files::{path_variable, user_cache};
use afsmc_engine_base::{Progress, Result};
use afsmc_http::{Hub, ModelKind, ServerOptions};
use afsmc_inference::{CpuPool, DecoderConfig, Device, InstructionSet, LanguageModel, Sampling, has_template};

const LANGUAGE_MODEL: ModelKind =
    ModelKind { check: |folder| DecoderConfig::read(folder).map(drop), lacks_template: |folder| !has_template(folder) };

/// A language model on a device, ready for probes. Its clones share the weights.
#[derive(Clone)]
pub struct Model {
    language: LanguageModel,
    /// The folder for fitted probes.
    pub(crate) cache: PathBuf,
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
    /// The sentence encoders, the cheapest first. By default [`DEFAULT_ENCODERS`](crate::DEFAULT_ENCODERS).
    pub encoders: Option<Vec<String>>,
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
    /// The folder for packed weights and fitted probes.
    pub fn cache_folder(&self) -> PathBuf {
        let cache = self.cache.clone().or_else(|| path_variable("AFSMC_CACHE"));
        cache.unwrap_or_else(|| user_cache().join("afsmc"))
    }
}

impl Model {
    /// Loads the model in the folder `spec`, or else the one with that Hugging Face name.
    pub fn load(spec: &str, options: &LoadOptions, mut progress: impl FnMut(Progress)) -> Result<Self> {
        Self::load_on(&Arc::new(CpuPool::new(options.threads, options.instructions)?), spec, options, &mut progress)
    }

    pub(crate) fn load_on(
        pool: &Arc<CpuPool>,
        spec: &str,
        options: &LoadOptions,
        mut progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let (folder, cache) = (options.hub.locate(spec, &LANGUAGE_MODEL, &mut progress)?, options.cache_folder());
        Ok(Self { language: LanguageModel::load(&folder, &cache, options.device, pool, &mut progress)?, cache })
    }
}

impl Deref for Model {
    type Target = LanguageModel;

    fn deref(&self) -> &LanguageModel {
        &self.language
    }
}
