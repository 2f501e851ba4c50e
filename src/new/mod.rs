//! `afsmc new`.

use crate::terminal::{FAINT, GOOD, Palette, printable, say};
use afsmc_host::{Definition, HostError};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

const STARTER: &str = include_str!("starter.afsm");

/// Write a starter machine, with a probe, properties and tests
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The machine goes into NAME.afsm, which must not exist yet
    name: PathBuf,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let written = args.name.to_string_lossy();
    if written.rsplit(path::is_separator).next().is_none_or(|last| matches!(last.trim(), "" | "." | ".." | ".afsm")) {
        miette::bail!(
            help = "give one, as in `afsmc new shop` or `afsmc new bots/shop`",
            "`{written}` has no name for the file"
        );
    }
    let has_extension = args.name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("afsm"));
    let path = if has_extension { args.name.clone() } else { args.name.with_added_extension("afsm") };
    if path.symlink_metadata().is_ok() {
        miette::bail!(help = "give another name; nothing was changed", "`{}` exists already", path.display());
    }
    create(&path, &starter(&path.file_stem().unwrap_or_default().to_string_lossy()))
        .map_err(|source| HostError::Write { path: path.clone(), source })?;
    say(&next_steps(&path, Palette::for_stdout()))?;
    Ok(ExitCode::SUCCESS)
}

/// The starter, named as nearly after its file as the language allows.
fn starter(stem: &str) -> String {
    let words: Vec<&str> =
        stem.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let names = [words.join("_"), format!("my_{}", words.join("_"))].into_iter().filter(|_| !words.is_empty());
    let mut sources = names.map(|name| STARTER.replacen("machine starter", &format!("machine {name}"), 1));
    sources.find(|source| Definition::compile(source, &[]).is_ok()).unwrap_or_else(|| STARTER.into())
}

fn create(path: &Path, source: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    // Half a file would stand in the way of the next try.
    File::create_new(path)?.write_all(source.as_bytes()).inspect_err(|_| _ = fs::remove_file(path))
}

fn next_steps(path: &Path, palette: Palette) -> String {
    let mut file = printable(path.display());
    let mut text = format!("{} {file}. Next:\n\n", palette.paint(GOOD, "Wrote"));
    if file.starts_with('-') {
        file.insert_str(0, "./");
    }
    if file.contains(|letter: char| !letter.is_alphanumeric() && !"._-".contains(letter) && !path::is_separator(letter))
    {
        file = format!("'{}'", file.replace('\'', r"'\''"));
    }
    let steps = [
        (format!("check {file}"), "prove its rules"),
        (format!("test {file}"), "run its tests"),
        (format!("run {file} --text message"), "type to it; the first run downloads a model"),
        (format!("graph {file} --format svg"), "draw it"),
    ];
    let width = steps.iter().map(|(command, _)| command.chars().count()).max().unwrap_or_default();
    for (command, purpose) in steps {
        text += &format!("  afsmc {command:width$}  {}\n", palette.paint(FAINT, format!("# {purpose}")));
    }
    text
}
