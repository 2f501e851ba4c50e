//! An evaluation as tables.

use crate::terminal::{DOUBTFUL, GOOD, Palette, STRONG};
use afsmc_compiler::counted;
use afsmc_host::{Evaluation, Threshold};
use afsmc_runtime::clipped;

/// The thresholds that are always shown, besides the machine's and the advised one.
const SHOWN: [f64; 8] = [0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99];
/// With more choices than this, the commonest confusions are listed in place of a table.
const MOST_COLUMNS: usize = 12;
const WIDEST_TEXT: usize = 70;
const NONE: &str = "(none)";

pub(super) fn report(report: &Evaluation, palette: Palette) -> String {
    let mut text = format!("{}\n{}", palette.paint(STRONG, title(report)), overview(report, palette));
    let error = report.calibration_error.map_or(String::new(), |error| format!(" (mean gap {})", percent(Some(error))));
    let sections = [
        ("Confusion".into(), confusion(report)),
        ("Surest mistakes".into(), mistakes(report)),
        (format!("Calibration{error}"), calibration(report)),
        ("Thresholds".into(), thresholds(report)),
        ("Since the earlier report".into(), comparison(report)),
    ];
    for (heading, body) in sections.into_iter().filter(|(_, body)| !body.is_empty()) {
        text += &format!("\n{}\n{body}", palette.paint(STRONG, heading));
    }
    let style = if report.advice.threshold.is_some() { GOOD } else { DOUBTFUL };
    format!("{text}\n{}\n", palette.paint(style, advice(report)))
}

pub(super) fn title(report: &Evaluation) -> String {
    let method = report.folds.map_or(String::new(), |folds| format!(", cross-validated in {folds} parts"));
    format!("{} on {}{method}", report.probe, counted(report.examples, "example"))
}

fn overview(report: &Evaluation, palette: Palette) -> String {
    let readings = report.readings.iter().map(|(reading, count)| format!("{count} {reading}"));
    let time = format!("median {:.1} ms, 95th percentile {:.1} ms", report.median_ms, report.p95_ms);
    let of_choices = |text: String| (!report.choices.is_empty()).then_some(text);
    let by_encoders: usize = ["encoder", "ensemble"].iter().filter_map(|&reading| report.readings.get(reading)).sum();
    let is_model_idle = by_encoders > 0 && by_encoders == report.readings.values().sum::<usize>();
    let lines = [
        ("model", of_choices(report.model.clone()).filter(|_| !is_model_idle)),
        ("accuracy", Some(percent(report.accuracy))),
        ("F1", report.f1.map(|f1| format!("{f1:.3}"))),
        ("unlike", of_choices(format!("{} (no threshold accepts these)", report.unlike))),
        ("time", Some(time)),
        ("readings", of_choices(readings.collect::<Vec<_>>().join(", "))),
    ];
    let mut text: String =
        lines.into_iter().filter_map(|(name, value)| Some(format!("  {name:<10}{}\n", value?))).collect();
    let failures = report.errors.iter().take(3).map(|(reason, count)| format!("{count} failed: {reason}"));
    let seen = format!("the probe was fitted on {} of these, which flatters it", report.seen);
    for warning in failures.chain((report.seen > 0).then_some(seen)) {
        text += &format!("  {}\n", palette.paint(DOUBTFUL, warning));
    }
    text
}

fn confusion(report: &Evaluation) -> String {
    let name = |position: usize| report.choices.get(position).map_or(NONE, String::as_str).to_owned();
    let (counts, none) = (&report.confusion, report.choices.len());
    if none > MOST_COLUMNS {
        let pairs = (0..none).flat_map(|label| (0..=none).map(move |winner| (label, winner)));
        let mut pairs: Vec<_> = pairs.filter(|&(label, winner)| label != winner && counts[label][winner] > 0).collect();
        pairs.sort_by_key(|&(label, winner)| std::cmp::Reverse(counts[label][winner]));
        let row =
            |&(label, winner): &(usize, usize)| vec![name(label), name(winner), counts[label][winner].to_string()];
        return table(&["label", "answer", "count"], pairs.iter().take(MOST_COLUMNS).map(row), 0..2);
    }
    let columns = none + usize::from(counts.iter().any(|row| row[none] > 0));
    let cell = |&count: &usize| if count == 0 { "·".into() } else { count.to_string() };
    let row =
        |(label, row): (usize, &Vec<usize>)| [name(label)].into_iter().chain(row[..columns].iter().map(cell)).collect();
    let header: Vec<String> = ["label \\ answer".into()].into_iter().chain((0..columns).map(name)).collect();
    table(&header, counts.iter().enumerate().filter(|(_, row)| row.iter().any(|&count| count > 0)).map(row), 0..1)
}

fn mistakes(report: &Evaluation) -> String {
    let rows = report.mistakes.iter().map(|mistake| {
        let cell = |text: &str| clipped(text, WIDEST_TEXT).replace(char::is_control, " ");
        let [answer, label] = [&mistake.choice, mistake.label.as_deref().unwrap_or(NONE)].map(cell);
        vec![format!("{:.2}", mistake.confidence), answer, label, cell(&mistake.args.join(" | "))]
    });
    table(&["confidence", "answer", "label", "text"], rows, 1..4)
}

fn calibration(report: &Evaluation) -> String {
    let rows = report.calibration.iter().map(|band| {
        let range = format!("{:.2} to {:.2}", band.from, band.to);
        vec![range, band.count.to_string(), percent(Some(band.confidence)), percent(Some(band.right))]
    });
    table(&["confidence", "answers", "claimed", "right"], rows, 0..1)
}

fn thresholds(report: &Evaluation) -> String {
    let is_advised = |row: &Threshold| report.advice.threshold == Some(row.threshold);
    let shown =
        report.thresholds.iter().filter(|row| row.in_machine || is_advised(row) || SHOWN.contains(&row.threshold));
    let rows = shown.map(|row| {
        let notes = [row.in_machine.then_some("in the machine"), is_advised(row).then_some("advised")];
        let mut cells = vec![format!("{:<4}", row.threshold)];
        cells.extend([Some(row.accepted), row.right, row.right.and(Some(row.right_at_least))].map(percent));
        cells.extend(row.out_of_scope_accepted.map(|share| percent(Some(share))));
        cells.push(notes.into_iter().flatten().collect::<Vec<_>>().join(", "));
        cells
    });
    let mut header = vec!["threshold", "accepted", "right", "at least"];
    header.extend((report.out_of_scope > 0).then_some("(none) accepted"));
    header.push("");
    table(&header, rows, header.len() - 1..header.len())
}

fn comparison(report: &Evaluation) -> String {
    let Some(compared) = &report.compared else { return String::new() };
    let rows = compared.changes.iter().take(2 * MOST_COLUMNS).map(|change| {
        let points = format!("{:+.1}", 100.0 * (change.after - change.before));
        vec![change.figure.clone(), percent(Some(change.before)), percent(Some(change.after)), points]
    });
    let other_data = format!("  it was on {}, so these may not be alike\n", counted(compared.examples, "example"));
    table(&["", "before", "now", "points"], rows, 0..1)
        + if compared.examples == report.examples { "" } else { &other_data }
}

fn advice(report: &Evaluation) -> String {
    let wanted = percent(Some(report.advice.precision));
    match report.thresholds.iter().find(|row| report.advice.threshold == Some(row.threshold)) {
        Some(row) => format!(
            "For {wanted} right, use >= {}. It accepts {}, and at least {} of those are right (95% confidence).",
            row.threshold,
            percent(Some(row.accepted)),
            percent(Some(row.right_at_least)),
        ),
        None => format!(
            "No threshold is shown to be {wanted} right. That takes {} without a mistake, and more with any.",
            counted(report.advice.answers_needed, "accepted answer"),
        ),
    }
}

fn percent(share: Option<f64>) -> String {
    share.map_or("-".into(), |share| format!("{:.1}%", share * 100.0))
}

/// Aligns the columns in `words` to the left, and the others to the right. No rows give no text.
fn table(header: &[impl ToString], rows: impl Iterator<Item = Vec<String>>, words: std::ops::Range<usize>) -> String {
    let rows: Vec<Vec<String>> = [header.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let pad = |(column, cell): (usize, &String)| match width(column) {
        width if words.contains(&column) => format!("  {cell:<width$}"),
        width => format!("  {cell:>width$}"),
    };
    let line = |row: &Vec<String>| row.iter().enumerate().map(pad).collect::<String>().trim_end().to_owned() + "\n";
    rows.iter().filter(|_| rows.len() > 1).map(line).collect()
}
