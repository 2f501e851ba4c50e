//! `afsmc host`.

use crate::findings::{Settings, exit_code};
use crate::run_options::{Forgets, RunOptions, stop_on_signals};
use crate::summary;
use crate::terminal::{printable, say, warn};
use afsmc_host::Host;
use afsmc_server::{Api, Listener};
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

/// Serve a run for each key over HTTP
///
/// With AFSMC_TOKEN set, every request but /healthz needs it as a bearer token. Without, it listens on loopback alone.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A source file or a built table
    file: PathBuf,
    /// Keep the runs in this file, and go on from it if it exists
    #[arg(long, value_name = "PATH")]
    store: PathBuf,
    /// The address and the port; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: String,
    #[command(flatten)]
    forgets: Forgets,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    options: RunOptions,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let Some(definition) = args.settings.definition(&args.file)? else { return Ok(exit_code(false)) };
    // Whatever can be refused is refused before a model is downloaded.
    let token = std::env::var_os("AFSMC_TOKEN").map(|token| token.to_string_lossy().into());
    let (listener, root) = (Listener::bind(&args.listen, token)?, args.options.root()?);
    let store = args.forgets.open_store(&args.store, &definition)?;
    let definition = store.definition().clone();
    let mut host = Host::builder(store);
    args.options.bindings().try_for_each(|(op, target, timeout)| host.bind(op, target, timeout))?;
    root.into_iter().for_each(|root| host.set_root(root));

    let api =
        Api::start(host, args.options.load_models(&definition)?, |notice| warn(&format!("{}\n", printable(notice))))?;
    let (shutdown, address) = (api.shutdown(), format!("http://{}", listener.address()));
    stop_on_signals(move || shutdown.request());
    warn(&format!("Hosting `{}` on {address}\n", definition.table().name()));
    // For a program that has asked for any port.
    if !io::stdout().is_terminal() {
        say(&format!("{address}\n"))?;
    }
    let summary = api
        .serve(listener)?
        .ok_or_else(|| miette::miette!("the host broke down; its store has every step that it acknowledged"))?;
    warn(&summary::text(&summary, definition.table()));
    Ok(ExitCode::SUCCESS)
}
