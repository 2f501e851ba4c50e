//! `afsmc view`.

use crate::check::Exploring;
use crate::findings::Settings;
use crate::model_options::{ModelChoices, show_progress};
use crate::run_options::stop_on_signals;
use crate::terminal::{printable, say, warn};
use afsmc_host::Models;
use afsmc_server::{Listener, Shutdown};
use afsmc_view::{Options, Viewer};
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

/// Serve a page on which to step through a machine, its counterexamples and its stored runs
///
/// With AFSMC_TOKEN set, the page asks for it. Without, it listens on loopback alone.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A source file or a built table
    file: PathBuf,
    /// Also show the runs in this file, without changing it
    #[arg(long, value_name = "PATH")]
    store: Option<PathBuf>,
    /// The address and the port; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: String,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    exploring: Exploring,
    #[command(flatten)]
    models: ModelChoices,
}

pub(crate) fn run(Args { file, store, listen, settings, exploring, models }: Args) -> miette::Result<ExitCode> {
    let token = std::env::var_os("AFSMC_TOKEN").map(|token| token.to_string_lossy().into());
    let (listener, name) = (Listener::bind(&listen, token)?, printable(file.display()));
    let viewer = Viewer::open(Options {
        file,
        settings: settings.settings,
        store,
        max_states: exploring.max_states,
        load_models: Box::new(move |table| Models::load(table, &models.choices, &models.load_options(), show_progress)),
    })?;
    let (shutdown, address) = (Shutdown::default(), format!("http://{}", listener.address()));
    let stop = shutdown.clone();
    stop_on_signals(move || stop.request());
    warn(&format!("Showing `{name}` on {address}\nCtrl-C ends it.\n"));
    // For a program that has asked for any port.
    if !io::stdout().is_terminal() {
        say(&format!("{address}\n"))?;
    }
    viewer.serve(listener, &shutdown)?;
    Ok(ExitCode::SUCCESS)
}
