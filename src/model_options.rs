//! The options that say where a model runs, and the progress of its first load.

use std::mem::discriminant;
use std::num::NonZeroUsize;
use std::time::Duration;

use afsmc_engine::{Device, EngineError, LoadOptions, Model, Progress, ServerOptions};
use afsmc_host::ModelChoice;
use indicatif::{DecimalBytes, ProgressBar, ProgressFinish, ProgressStyle};

use crate::terminal::warn;

/// `--model`, and how each kind of model is run.
#[derive(clap::Args)]
pub(crate) struct ModelChoices {
    /// A Hugging Face name, a folder, `ollama:NAME`, `openai:URL`, `unix:PATH` or `none`; with ROLE, only for the probes that say `model ROLE`
    ///
    /// [default: HuggingFaceTB/SmolLM2-360M-Instruct]
    #[arg(long = "model", value_name = "[ROLE=]SPEC")]
    pub(crate) choices: Vec<ModelChoice>,

    #[command(flatten)]
    encoders: Encoders,

    #[command(flatten)]
    built_in: ModelOptions,

    /// How long a server may take over one answer
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0, value_parser = seconds)]
    timeout: f64,
}

impl ModelChoices {
    pub(crate) fn load_options(&self) -> LoadOptions {
        let server = ServerOptions { timeout: Duration::from_secs_f64(self.timeout), ..ServerOptions::default() };
        LoadOptions { server, ..self.encoders.add_to(self.built_in.load_options()) }
    }
}

/// `--encoder`.
#[derive(clap::Args)]
pub(crate) struct Encoders {
    /// A sentence encoder for probes with examples: a Hugging Face name, a folder or `none`; again for a larger one that takes the hard texts
    ///
    /// [default: sentence-transformers/all-MiniLM-L6-v2, then sentence-transformers/all-mpnet-base-v2]
    #[arg(long = "encoder", value_name = "SPEC")]
    specs: Vec<String>,
}

impl Encoders {
    pub(crate) fn add_to(&self, options: LoadOptions) -> LoadOptions {
        let named = self.specs.iter().filter(|spec| *spec != "none").cloned().collect();
        LoadOptions { encoders: (!self.specs.is_empty()).then_some(named), ..options }
    }
}

/// `--device` and `--threads`.
#[derive(Clone, Debug, clap::Args)]
pub(crate) struct ModelOptions {
    /// Where the model runs
    #[arg(long, value_enum, default_value_t = DeviceName::Auto)]
    device: DeviceName,

    /// The most CPU threads for the model [default: one a core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

pub(crate) fn seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text.trim_end_matches('s').parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.ok_or("give seconds, from 0.001 to 86400")
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum DeviceName {
    /// A real GPU if there is one, or else the CPU
    Auto,
    /// The CPU kernels
    Cpu,
    /// Any wgpu adapter, a software one too
    Gpu,
}

impl ModelOptions {
    pub(crate) fn load_options(&self) -> LoadOptions {
        let device = match self.device {
            DeviceName::Auto => Device::Auto,
            DeviceName::Cpu => Device::Cpu,
            DeviceName::Gpu => Device::Gpu,
        };
        LoadOptions { device, threads: self.threads, ..LoadOptions::default() }
    }

    /// Loads a Hugging Face name or a folder, with progress on standard error.
    pub(crate) fn load(&self, spec: &str) -> Result<Model, EngineError> {
        Model::load(spec, &self.load_options(), show_progress(spec))
    }
}

/// Names each slow step of a load on standard error, and on a terminal draws a bar for it.
pub(crate) fn show_progress(model: &str) -> impl FnMut(Progress) + Send + use<> {
    let model = model.to_owned();
    let mut current = None;
    move |progress| {
        let (done, total) = match progress {
            Progress::Waiting { seconds } => return warn(&format!("The server is busy; waiting {seconds} s\n")),
            Progress::FallingBack { reason } => return warn(&format!("Running on the CPU, because {reason}\n")),
            Progress::Downloading { done, total }
            | Progress::Packing { done, total }
            | Progress::Fitting { done, total }
            | Progress::Answering { done, total } => (done, total),
        };
        let step = discriminant(&progress);
        current.take_if(|(shown, _)| *shown != step);
        let (_, bar) = current.get_or_insert_with(|| (step, begin(&model, progress)));
        bar.set_length(total);
        bar.set_position(done);
        if done == total && matches!(progress, Progress::Fitting { .. }) {
            bar.finish_and_clear();
        }
    }
}

fn begin(model: &str, progress: Progress) -> ProgressBar {
    let template = match progress {
        Progress::Downloading { total, .. } => {
            warn(&format!("Downloading {model} ({})\n", DecimalBytes(total)));
            "{bar:40} {decimal_bytes} of {decimal_total_bytes}, {eta} left"
        }
        Progress::Packing { .. } => {
            warn(&format!("Packing the weights of {model} (first use only)\n"));
            "{bar:40} {percent}%"
        }
        Progress::Fitting { .. } => {
            warn(&format!("Fitting {model} to its examples\n"));
            "{bar:40} {pos} of {len}, {eta} left"
        }
        _ => "{bar:40} {pos} of {len} answered, {eta} left",
    };
    let style = ProgressStyle::with_template(template).expect("the templates above are valid");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}
