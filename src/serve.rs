//! `afsmc serve`: the engine behind Channel's protocol, on a socket or on standard input and output.

use std::ffi::OsString;
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use afsmc_engine::{DEFAULT_MODEL, Engine, EngineError};
use afsmc_host::HostError;
use afsmc_wire::{Ending, Service};
use miette::IntoDiagnostic;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::model_options::{Encoders, ModelOptions, show_progress};
use crate::terminal::{printable, warn};

/// Serve a model's conversations and probes to other programs, in Channel's binary protocol
#[derive(clap::Args)]
#[group(id = "transport", required = true, multiple = false, args = ["socket", "stdio"])]
pub(crate) struct Args {
    /// Listen on this Unix socket, which only you can connect to
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
    /// Serve one client on standard input and output
    #[arg(long, alias = "serve")]
    stdio: bool,
    /// A Hugging Face name or a folder
    #[arg(long, value_name = "SPEC", default_value = DEFAULT_MODEL)]
    model: String,
    #[command(flatten)]
    encoders: Encoders,
    #[command(flatten)]
    options: ModelOptions,
    /// Keep snapshots below this folder [default: none are saved or loaded]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// The most clients at once
    #[arg(long, value_name = "N", default_value = "16")]
    connections: NonZeroUsize,
    /// What each conversation draws by
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

/// The command line, in which Channel's `--model DIR --serve` stands for `serve --model DIR --stdio`.
pub(crate) fn command_line(mut words: Vec<OsString>) -> Vec<OsString> {
    let lacks_a_command = words.get(1).is_some_and(|first| first.as_encoded_bytes().starts_with(b"--"));
    if lacks_a_command && words.iter().any(|word| word == "--serve") {
        words.insert(1, "serve".into());
    }
    words
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    // Whatever can be refused is refused before a model is downloaded.
    if let Some(root) = &args.root {
        root.read_dir().map_err(|source| HostError::Read { path: root.clone(), source })?;
    }
    if let Some(path) = &args.socket {
        return listen(path, args);
    }
    match args.service()?.serve(io::stdin(), io::stdout().lock()) {
        Ending::Closed | Ending::Shutdown => Ok(ExitCode::SUCCESS),
        Ending::BadFrame(flaw) => {
            warn(&format!("{flaw}\n"));
            Ok(ExitCode::FAILURE)
        }
        Ending::Unheard(failure) => Err(HostError::Output(failure).into()),
    }
}

impl Args {
    fn service(&self) -> miette::Result<Service> {
        let engine = Engine::open(&self.model, &self.encoders.add_to(self.options.load_options()))?;
        if engine.is_remote() {
            return Err(EngineError::UnknownModel(self.model.clone()).into());
        }
        let mut hear = show_progress(&self.model);
        engine.model(&mut |_, progress| hear(progress))?;
        Ok(Service::new(engine.into(), self.root.as_deref(), self.seed)?)
    }
}

fn listen(path: &Path, args: &Args) -> miette::Result<ExitCode> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]).into_diagnostic()?;
    let socket = Arc::new(afsmc_wire::Socket::bind(path)?);
    let (to_close, closing) = (Arc::downgrade(&socket), Arc::new(Mutex::new(())));
    let is_closing = closing.clone();
    std::thread::spawn(move || {
        signals.forever().next();
        let _closing = is_closing.lock();
        to_close.upgrade().inspect(|socket| socket.close());
        std::process::exit(0);
    });
    let service = args.service()?;
    warn(&format!("Serving {} on {}\n", printable(&args.model), printable(path.display())));
    socket.serve(&service, args.connections);
    // Closing ends that before it takes the file away, and the process must not end in between.
    drop(closing.lock());
    Ok(ExitCode::SUCCESS)
}
