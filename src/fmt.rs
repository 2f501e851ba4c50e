//! `afsmc fmt`.

use crate::findings::{for_each_file, warn_of};
use crate::terminal::{printable, say};
use afsmc_compiler::{MAX_FILE_BYTES, format};
use afsmc_host::{HostError, read_file, write_whole};
use afsmc_runtime::Table;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Rewrite source files in the one style, with every comment kept
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The source files; `-` formats standard input to standard output
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Change nothing: name the files that are not formatted, and fail if there are any
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    for_each_file(&args.files, |path| {
        let is_piped = path == "-";
        let (path, before) = if is_piped { (Path::new("<stdin>"), read_input()?) } else { (path, read_file(path)?) };
        if Table::is_built(&before) {
            return Err(HostError::NeedsSource { path: path.into(), needs: "`fmt`" });
        }
        let Ok(after) = format(path, &before).map_err(|flaws| warn_of(&flaws.diagnostics, &flaws.sources)) else {
            return Ok(false);
        };
        let is_formatted = before == after.as_bytes();
        if args.check && !is_formatted {
            let same = before.iter().zip(after.bytes()).take_while(|&(&old, new)| old == new);
            let line = same.filter(|&(_, byte)| byte == b'\n').count() + 1;
            say(&format!("{}:{line}: not formatted\n", printable(path.display())))?;
        } else if is_piped && !args.check {
            say(&after)?;
        } else if !is_formatted {
            write_whole(path, &after)?;
        }
        Ok(is_formatted || !args.check)
    })
}

fn read_input() -> Result<Vec<u8>, HostError> {
    let mut bytes = Vec::new();
    let read = std::io::stdin().take(MAX_FILE_BYTES as u64).read_to_end(&mut bytes);
    read.map(|_| bytes).map_err(|source| HostError::Read { path: "<stdin>".into(), source })
}
