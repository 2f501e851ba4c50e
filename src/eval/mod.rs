//! `afsmc eval`.

mod plot;
mod text;

use crate::findings::{Settings, exit_code, warn_of};
use crate::model_options::{ModelChoices, show_progress};
use crate::terminal::{Palette, say, warn};
use afsmc_host::{Baseline, Evaluator, open_examples, write_whole};
use miette::IntoDiagnostic;
use std::path::PathBuf;
use std::process::ExitCode;

/// Measure a probe on labelled data, at each threshold
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A source file or a built table
    file: PathBuf,
    /// The probe [default: the only one with choices or a value]
    #[arg(long, value_name = "NAME")]
    probe: Option<String>,
    /// JSON Lines or CSV, with a field for each parameter and `label` [default: cross-validate its own examples]
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// Name the threshold at which this share of the accepted answers are right
    #[arg(long, value_name = "P", default_value_t = 0.95, value_parser = precision)]
    precision: f64,
    /// How the result is printed
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Also write the plot to this file, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Show what has changed since this report, which `--format json` printed
    #[arg(long, value_name = "REPORT")]
    compare: Option<PathBuf>,
    /// Exit with 1 if the accuracy, or for a value the F1 score, is below this share
    #[arg(long, value_name = "P", value_parser = share)]
    fail_under: Option<f64>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    models: ModelChoices,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// Tables for people
    #[default]
    #[value(alias = "text")]
    Human,
    /// One JSON object
    Json,
    /// A plot of the thresholds and of the calibration
    Svg,
}

fn precision(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|&share| 0.0 < share && share < 1.0)
        .ok_or("give a share above 0 and below 1, such as 0.98")
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("give a share from 0 to 1, such as 0.9")
}

pub(crate) fn run(args: &Args) -> miette::Result<ExitCode> {
    let Some(definition) = args.settings.definition(&args.file)? else { return Ok(exit_code(false)) };
    let table = definition.table();
    let evaluator = Evaluator::new(table, args.probe.as_deref())?;
    let data = args.data.as_ref().map(|path| open_examples(path, table, evaluator.probe())).transpose()?;
    if let Some(data) = data.as_ref().filter(|data| !data.diagnostics.is_empty()) {
        warn_of(&data.diagnostics, &data.sources);
        return Ok(exit_code(false));
    }
    let (data, options) = (data.as_ref().map(|data| data.examples.as_slice()), args.models.load_options());
    let baseline =
        args.compare.as_ref().map(|path| Baseline::read(path, &evaluator.probe().signature.name)).transpose()?;
    let mut report = evaluator.run(data, args.precision, (&args.models.choices, &options), show_progress)?;
    report.compared = baseline.map(|baseline| baseline.compare(&report));
    say(&match args.format {
        Format::Human => text::report(&report, Palette::for_stdout()),
        Format::Json => serde_json::to_string(&report).into_diagnostic()? + "\n",
        Format::Svg => plot::svg(&report),
    })?;
    if let Some(path) = &args.plot {
        write_whole(path, &plot::svg(&report))?;
    }
    // Figures that only count failures say nothing about the probe.
    if report.errors.values().sum::<usize>() == report.examples {
        return Ok(ExitCode::from(2));
    }
    let (name, score) = report.f1.map_or(("accuracy", report.accuracy), |f1| ("F1 score", Some(f1)));
    let shortfall = args.fail_under.filter(|&least| score.is_none_or(|score| score < least));
    if let Some(least) = shortfall {
        warn(&format!(
            "The {name} is {}, and must be at least {least}.\n",
            score.map_or("unknown".into(), |score| format!("{score:.4}"))
        ));
    }
    Ok(exit_code(shortfall.is_none()))
}
