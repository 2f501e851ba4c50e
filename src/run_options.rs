//! What `run` and `host` have in common: ops, models, the store and signals.

use crate::model_options::{ModelChoices, seconds, show_progress};
use crate::talk_options::TalkOptions;
use afsmc_host::{Definition, HostError, Models, Root, Store};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

#[derive(clap::Args)]
pub(crate) struct RunOptions {
    /// Run a shell command for each such op, with the op's JSON on its standard input, or post that to an http address
    #[arg(long = "op", value_name = "NAME=COMMAND", value_parser = binding)]
    ops: Vec<(String, String)>,
    /// How long an op's command or server may take
    #[arg(long, value_name = "SECONDS", default_value_t = 60.0, value_parser = seconds)]
    op_timeout: f64,
    /// The folder below which `read` may open files [default: none]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(flatten)]
    models: ModelChoices,
    /// What the conversation and probes with `sample` draw by
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    talk: TalkOptions,
}

/// `--forget`.
#[derive(clap::Args)]
pub(crate) struct Forgets {
    /// Give up what the store holds under this name, if it does not fit the edited machine
    #[arg(long, value_name = "NAME", requires = "store")]
    forget: Vec<String>,
}

fn binding(text: &str) -> Result<(String, String), &'static str> {
    let binding = text.split_once('=').filter(|(name, command)| !name.trim().is_empty() && !command.trim().is_empty());
    binding.map(|(name, command)| (name.trim().into(), command.into())).ok_or("give an op's name, `=`, and a command")
}

impl RunOptions {
    /// Each bound op, its command or address, and how long that may take.
    pub(crate) fn bindings(&self) -> impl Iterator<Item = (&str, &str, Duration)> {
        self.ops.iter().map(|(op, target)| (op.as_str(), target.as_str(), Duration::from_secs_f64(self.op_timeout)))
    }

    pub(crate) fn root(&self) -> Result<Option<Root>, HostError> {
        self.root.as_ref().map(Root::new).transpose()
    }

    pub(crate) fn load_models(&self, definition: &Definition) -> Result<Models, HostError> {
        let options = self.talk.add_to(self.models.load_options());
        let mut models = Models::load(definition.table(), &self.models.choices, &options, show_progress)?;
        models.set_seed(self.seed);
        Ok(models)
    }
}

impl Forgets {
    pub(crate) fn open_store(&self, path: &Path, definition: &Definition) -> Result<Store, HostError> {
        // A limit on a file's size then fails a write as a full disk does, and does not kill the run.
        let _ = signal_hook::flag::register(SIGXFSZ, Arc::<AtomicBool>::default());
        Store::open_forgetting(path, definition, &self.forget)
    }
}

/// The first signal asks for a clean end. A second one does not wait for that.
pub(crate) fn stop_on_signals(stop: impl FnOnce() + Send + 'static) {
    // Without handlers a signal ends the process as it would have before, which a store survives.
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return };
    std::thread::spawn(move || {
        let mut signals = signals.forever();
        signals.next();
        stop();
        signals.next().map(signal_hook::low_level::emulate_default_handler)
    });
}

/// A span of time such as `30d`.
pub(crate) fn span(text: &str) -> Result<Duration, String> {
    let micros = afsmc_runtime::duration::parse(text).map_err(|flaw| flaw.to_string())?;
    micros.try_into().map(Duration::from_micros).map_err(|_| "it must not be negative".into())
}
