//! `afsmc test`.

use crate::findings::{Settings, drawn, for_each_file, pointer, warn_of};
use crate::terminal::{BAD, DOUBTFUL, FAINT, GOOD, Palette, printable, say};
use afsmc_compiler::listing::{handler_text, table_text};
use afsmc_compiler::{TestReport, counted};
use afsmc_host::{HostError, write_whole};
use afsmc_runtime::Table;
use similar::TextDiff;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

/// How many untaken transitions are listed.
const MOST_UNTAKEN: usize = 50;

/// Run a machine's `test` blocks, and compare its table with FILE.snap if there is one
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The source files
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Write the table to FILE.snap in place of comparing it
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    settings: Settings,
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    for_each_file(&args.files, |path| test_file(path, args))
}

fn test_file(path: &Path, args: &Args) -> Result<bool, HostError> {
    let compilation = args.settings.compile(path, "`test`")?;
    warn_of(&compilation.diagnostics, &compilation.sources);
    let Some(program) = &compilation.program else { return Ok(false) };
    let (report, palette) = (program.test(), Palette::for_stdout());
    say(&format!("{}\n", printable(path.display())))?;
    for result in &report.results {
        say(&verdict(result.failures.is_empty(), result.name, palette))?;
    }
    let (snapshot_matches, snapshot_text) = snapshot(path, &program.table, args.update, palette)?;
    say(&snapshot_text)?;
    for result in report.results.iter().filter(|result| !result.failures.is_empty()) {
        say(&format!("\n{}\n", drawn(&result.failures, &compilation.sources, palette).trim_end()))?;
    }
    let failed = report.results.iter().filter(|result| !result.failures.is_empty()).count();
    if let Some(first) = report.results.iter().find(|result| !result.failures.is_empty()) {
        say(&format!("\n{}", pointer(&first.failures, palette)))?;
    }
    say(&coverage(&report, &program.table, palette))?;
    say(&format!(
        "{}: {} passed, {failed} failed\n",
        counted(report.results.len(), "test"),
        report.results.len() - failed
    ))?;
    Ok(failed == 0 && snapshot_matches)
}

fn verdict(has_passed: bool, what: &str, palette: Palette) -> String {
    let (style, word) = if has_passed { (GOOD, "ok    ") } else { (BAD, "FAILED") };
    format!("  {}  {}\n", palette.paint(style, word), what.replace(char::is_control, " "))
}

fn coverage(report: &TestReport<'_>, table: &Table, palette: Palette) -> String {
    let total = counted(report.taken + report.untaken.len(), "transition");
    if report.untaken.is_empty() {
        return format!("\n{} of {total} taken\n", report.taken);
    }
    let mut text = format!("\n{} of {total} taken; {}\n", report.taken, palette.paint(DOUBTFUL, "untaken:"));
    for (handler, place) in report.untaken.iter().take(MOST_UNTAKEN) {
        let state = &table.states[table.handlers[*handler].source].name;
        text += &format!("  {}  {state}: {}\n", palette.paint(FAINT, place), handler_text(table, *handler));
    }
    if report.untaken.len() > MOST_UNTAKEN {
        text += &format!("  and {} more\n", report.untaken.len() - MOST_UNTAKEN);
    }
    text
}

/// Compares the table with its snapshot, or writes it. Gives whether that passed, and what to say.
fn snapshot(source: &Path, table: &Table, update: bool, palette: Palette) -> Result<(bool, String), HostError> {
    let (path, current) = (source.with_added_extension("snap"), table_text(table));
    if update {
        write_whole(&path, &current)?;
        return Ok((true, verdict(true, &format!("wrote {}", path.display()), palette)));
    }
    let stored = match std::fs::read_to_string(&path) {
        Ok(stored) => stored.trim_start_matches('\u{feff}').trim_end().replace("\r\n", "\n") + "\n",
        Err(failure) if failure.kind() == ErrorKind::NotFound => return Ok((true, String::new())),
        Err(source) => return Err(HostError::Read { path, source }),
    };
    let mut text = verdict(stored == current, &format!("the table against {}", path.display()), palette);
    if stored != current {
        let difference = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&stored, &current);
        text.push('\n');
        for line in difference.unified_diff().header("snapshot", "now").to_string().lines() {
            let style = [('-', BAD), ('+', GOOD), ('@', FAINT)].into_iter().find(|(sign, _)| line.starts_with(*sign));
            text += &format!("{}\n", palette.paint(style.map(|(_, style)| style).unwrap_or_default(), printable(line)));
        }
        text += "If the change is meant, run `afsmc test --update`.\n";
    }
    Ok((stored == current, text))
}
