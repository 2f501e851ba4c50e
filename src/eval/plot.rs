//! An evaluation as an SVG: what each threshold lets through, and confidence against accuracy.

use super::text::title;
use afsmc_host::{Evaluation, Threshold};

/// The side of each square chart, the space to its left, and that above it.
const SIDE: f64 = 300.0;
const MARGIN: f64 = 70.0;
const TOP: f64 = 80.0;
const BLUE: &str = "#0072b2";
const GREEN: &str = "#009e73";
const ORANGE: &str = "#d55e00";
const GREY: &str = "#666";

pub(super) fn svg(report: &Evaluation) -> String {
    let (width, height) = (2.0 * (SIDE + MARGIN) + 30.0, TOP + SIDE + 110.0);
    // The title holds only a probe's name and numbers, so it needs no escaping.
    let title = title(report);
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" font-family="sans-serif" font-size="12">
<title>{title}</title>
<rect width="100%" height="100%" fill="white"/>
<text x="{MARGIN}" y="28" font-size="16" font-weight="bold">{title}</text>
{}{}</svg>
"#,
        thresholds(report),
        calibration(report),
    )
}

fn thresholds(report: &Evaluation) -> String {
    let mut chart = Chart::new(MARGIN, "What each threshold lets through", "threshold");
    let curve = |share: fn(&Threshold) -> Option<f64>| -> Vec<_> {
        report.thresholds.iter().filter_map(|row| Some((row.threshold, share(row)?))).collect()
    };
    chart.line(&curve(|row| Some(row.accepted)), BLUE, false, "accepted");
    chart.line(&curve(|row| row.right), GREEN, false, "right, of those");
    chart.line(&curve(|row| row.right.and(Some(row.right_at_least))), GREEN, true, "at least (95% sure)");
    chart.line(&curve(|row| row.out_of_scope_accepted), ORANGE, false, "accepted, of \"none\"");
    if let Some(threshold) = report.advice.threshold {
        let name = format!("{threshold} for {:.1}% right", report.advice.precision * 100.0);
        chart.line(&[(threshold, 0.0), (threshold, 1.0)], GREY, true, &name);
    }
    chart.svg
}

fn calibration(report: &Evaluation) -> String {
    let mut chart = Chart::new(2.0 * MARGIN + SIDE, "Is its confidence right?", "confidence");
    chart.line(&[(0.0, 0.0), (1.0, 1.0)], GREY, true, "as claimed");
    let points: Vec<_> = report.calibration.iter().map(|band| (band.confidence, band.right)).collect();
    chart.line(&points, GREEN, false, "right (area: answers)");
    for (band, &point) in report.calibration.iter().zip(&points) {
        let ((x, y), radius) = (chart.place(point), 2.0 + 10.0 * (band.count as f64 / report.examples as f64).sqrt());
        chart.svg +=
            &format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius:.1}\" fill=\"{GREEN}\" opacity=\"0.7\"/>\n");
    }
    chart.svg
}

/// A square from 0 to 1 both ways, with a legend below it.
struct Chart {
    left: f64,
    lines: u32,
    svg: String,
}

impl Chart {
    fn new(left: f64, heading: &str, across: &str) -> Self {
        let mut chart = Self { left, lines: 0, svg: String::new() };
        chart.label((left, TOP - 18.0), "start", heading);
        chart.label((left + SIDE / 2.0, TOP + SIDE + 34.0), "middle", across);
        for tick in (0..=5).map(|fifth| f64::from(fifth) / 5.0) {
            let (x, y) = chart.place((tick, tick));
            chart.svg += &format!("<path d=\"M{left} {y}h{SIDE}M{x} {TOP}v{SIDE}\" stroke=\"#ddd\"/>\n");
            chart.label((left - 6.0, y + 4.0), "end", &format!("{:.0}%", tick * 100.0));
            chart.label((x, TOP + SIDE + 16.0), "middle", &tick.to_string());
        }
        chart
    }

    fn place(&self, (across, up): (f64, f64)) -> (f64, f64) {
        (self.left + across * SIDE, TOP + (1.0 - up) * SIDE)
    }

    fn label(&mut self, (x, y): (f64, f64), anchor: &str, text: &str) {
        self.svg += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{text}</text>\n");
    }

    fn line(&mut self, points: &[(f64, f64)], colour: &str, is_dashed: bool, name: &str) {
        if points.is_empty() {
            return;
        }
        let places = points.iter().map(|&point| self.place(point)).map(|(x, y)| format!(" {x:.1} {y:.1}"));
        let x = self.left + f64::from(self.lines % 2) * SIDE / 2.0;
        let y = TOP + SIDE + 56.0 + f64::from(self.lines / 2) * 18.0;
        let (path, dashes) = (places.collect::<String>(), if is_dashed { "4 3" } else { "none" });
        self.svg += &format!(
            "<path d=\"M{path}M{x} {y}h18\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"2\" stroke-dasharray=\"{dashes}\"/>\n"
        );
        self.label((x + 24.0, y + 4.0), "start", name);
        self.lines += 1;
    }
}
