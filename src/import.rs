//! `afsmc import`.

use crate::findings::exit_code;
use crate::terminal::{printable, say, warn};
use afsmc_compiler::{NoFiles, compile, render};
use afsmc_host::read_file;
use afsmc_import::{Finding, Severity, import};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Translate SCXML, or XState's JSON, into a source file, and name whatever differs
#[derive(clap::Args)]
pub(crate) struct Args {
    /// An SCXML document, or the JSON of an XState machine's configuration
    file: PathBuf,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let name = args.file.file_stem().unwrap_or_default().to_string_lossy();
    let imported = import(&name, &read_file(&args.file)?);
    let mut is_whole = imported.findings.iter().all(|finding| finding.severity == Severity::Warning);
    if let Some(source) = &imported.source {
        say(source)?;
        // A limit of the language, for one, is the compiler's to tell.
        let compiled = compile(Path::new("<output>"), source.as_bytes(), &[], &mut NoFiles);
        for error in compiled.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()) {
            warn(&render::short(error, &compiled.sources));
            is_whole = false;
        }
    }
    warn(&imported.findings.iter().map(|finding| drawn(&args.file, finding)).collect::<String>());
    Ok(exit_code(is_whole))
}

fn drawn(file: &Path, finding: &Finding) -> String {
    let Finding { line, column, message, help, .. } = finding;
    let severity = if finding.severity == Severity::Error { "error" } else { "warning" };
    let help = if help.is_empty() { String::new() } else { format!("  help: {help}\n") };
    format!("{}:{line}:{column}: {severity}: {message}\n{help}", printable(file.display()))
}
