//! Opens a machine for a command, and shows what is wrong with it.

use crate::terminal::{FAINT, Palette, warn, warn_of_failure};
use afsmc_compiler::{Compilation, Diagnostic, Setting, Sources, render};
use afsmc_host::{Definition, HostError, Opened, open};
use std::path::Path;
use std::process::ExitCode;

/// `--set`.
#[derive(clap::Args)]
pub(crate) struct Settings {
    /// Give a `param` another value; may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE")]
    pub(crate) settings: Vec<Setting>,
}

impl Settings {
    /// Compiles a source file, for a command that cannot work on a built table.
    pub(crate) fn compile(&self, path: &Path, command: &'static str) -> Result<Compilation, HostError> {
        match open(path, &self.settings)? {
            Opened::Source(compilation) => Ok(compilation),
            Opened::Built(_) => Err(HostError::NeedsSource { path: path.into(), needs: command }),
        }
    }

    /// The machine in a source file or a built table. Findings go to standard error, and errors give no machine.
    pub(crate) fn definition(&self, path: &Path) -> Result<Option<Definition>, HostError> {
        let show = |compilation: &Compilation| warn_of(&compilation.diagnostics, &compilation.sources);
        match Definition::open_showing(path, &self.settings, show) {
            Err(HostError::Mistakes(_)) => Ok(None),
            opened => opened.map(Some),
        }
    }
}

pub(crate) fn drawn(diagnostics: &[Diagnostic], sources: &Sources, palette: Palette) -> String {
    diagnostics.iter().map(|diagnostic| render::human(diagnostic, sources, palette.has_colour)).collect()
}

/// A line that says where to read more about the first error, or else the first warning.
pub(crate) fn pointer(diagnostics: &[Diagnostic], palette: Palette) -> String {
    let first = diagnostics.iter().min_by_key(|diagnostic| !diagnostic.is_error());
    let line = first.map(|first| format!("For an example and its fix, run `afsmc explain {}`.", first.code.name()));
    line.map(|line| format!("{}\n", palette.paint(FAINT, line))).unwrap_or_default()
}

/// Shows findings that are not the command's result.
pub(crate) fn warn_of(diagnostics: &[Diagnostic], sources: &Sources) {
    let palette = Palette::for_stderr();
    warn(&(drawn(diagnostics, sources, palette) + &pointer(diagnostics, palette)));
}

pub(crate) fn exit_code(has_passed: bool) -> ExitCode {
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Does a job on every file, even after one has failed, and exits as the worst of them.
pub(crate) fn for_each_file(
    paths: &[std::path::PathBuf],
    mut job: impl FnMut(&Path) -> Result<bool, HostError>,
) -> miette::Result<ExitCode> {
    let mut worst = 0;
    for path in paths {
        worst = worst.max(match job(path) {
            Ok(has_passed) => u8::from(!has_passed),
            Err(failure @ HostError::Output(_)) => return Err(failure.into()),
            Err(failure) => {
                warn_of_failure(&miette::Report::new(failure));
                2
            }
        });
    }
    Ok(worst.into())
}
