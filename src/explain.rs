//! `afsmc explain`.

use crate::terminal::{BAD, DOUBTFUL, FAINT, Palette, STRONG, say};
use afsmc_compiler::{Code, Severity};
use anstyle::Style;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use std::process::ExitCode;

/// Explain a finding, with a bad and a good example
#[derive(clap::Args)]
pub(crate) struct Args {
    /// What stands in brackets after `error` or `warning` [default: list them all]
    #[arg(value_parser = code(), hide_possible_values = true)]
    code: Option<Code>,
}

/// With the names known to clap, it completes them, and suggests one for a slip.
fn code() -> impl TypedValueParser<Value = Code> {
    let names = Code::ALL.iter().map(|code| PossibleValue::new(code.name()));
    PossibleValuesParser::new(names).try_map(|name| Code::named(&name).ok_or("no such code"))
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let palette = Palette::for_stdout();
    say(&args.code.map_or_else(|| list(palette), |code| page(code, palette)))?;
    Ok(ExitCode::SUCCESS)
}

fn list(palette: Palette) -> String {
    let width = Code::ALL.iter().map(|code| code.name().len()).max().unwrap_or_default();
    let row = |&code: &Code| {
        let (name, severity) = (format!("{:width$}", code.name()), format!("{:7}", code.severity().name()));
        format!("{}  {}  {}\n", palette.paint(STRONG, name), palette.paint(style(code), severity), code.summary())
    };
    Code::ALL.iter().map(row).collect()
}

/// The explanation, with indentation in place of Markdown's fences.
fn page(code: Code, palette: Palette) -> String {
    let title = format!("{}[{}]", code.severity().name(), code.name());
    let mut text = format!("{}\n\n", palette.paint(style(code), title));
    let mut block = None;
    for line in code.explanation().lines() {
        match (line.strip_prefix("```"), block) {
            (Some(language), _) => block = Some(language).filter(|language| !language.is_empty()),
            (None, Some("console")) if !line.is_empty() => text += &format!("    {}\n", palette.paint(FAINT, line)),
            (None, Some(_)) if !line.is_empty() => text += &format!("    {line}\n"),
            (None, _) => text += &format!("{line}\n"),
        }
    }
    if code.severity() == Severity::Warning {
        text += &format!("\nWhere it is meant, write `allow {} \"the reason\"` on the line above.\n", code.name());
    }
    text
}

fn style(code: Code) -> Style {
    if code.severity() == Severity::Error { BAD } else { DOUBTFUL }
}
