//! An episode as an SVG: position, target and modes over time. Only numbers and our own words go into it.

use crate::episode::{Episode, Moment};
use crate::plant::{DT, Fault};
use crate::report::verdict;
use crate::vocabulary::Mode;

const LEFT: f64 = 70.0;
const WIDTH: f64 = 800.0;
/// A longer trace is thinned to about so many points.
const MOST_POINTS: usize = 4000;

/// A chart's place on the page, and the values at its lower and upper edge.
struct Panel {
    title: &'static str,
    top: f64,
    height: f64,
    range: (f64, f64),
}

const POSITION: Panel = Panel { title: "position", top: 70.0, height: 280.0, range: (-1.1, 1.1) };
const SCALE: Panel = Panel { title: "scale", top: 365.0, height: 60.0, range: (-0.15, 1.15) };

impl Panel {
    fn y(&self, value: f64) -> f64 {
        let (low, high) = self.range;
        self.top + self.height * (high - value.clamp(low, high)) / (high - low)
    }
}

fn colour(mode: Mode) -> &'static str {
    match mode {
        Mode::Boot | Mode::Calibrating => "#dbe7f6",
        Mode::Nominal => "#dff1df",
        Mode::Degraded => "#fde9c4",
        Mode::Hold => "#e6dcf3",
        Mode::SafeStop => "#f8d0d0",
    }
}

fn label(x: f64, y: f64, anchor: &str, text: impl std::fmt::Display) -> String {
    format!("<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}'>{text}</text>\n")
}

fn block(x: f64, y: f64, width: f64, height: f64, fill: &str) -> String {
    format!("<rect x='{x:.1}' y='{y:.1}' width='{width:.2}' height='{height}' fill='{fill}'/>\n")
}

fn line(points: impl IntoIterator<Item = (f64, f64)>, style: &str) -> String {
    let points: String = points.into_iter().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
    format!("<polyline fill='none' {style} points='{}'/>\n", points.trim_end())
}

pub(crate) fn svg(episode: &Episode, faults: &[Fault]) -> String {
    let seconds = DT * episode.trace.len() as f64;
    let x = |time: f64| LEFT + WIDTH * (time / seconds).min(1.0);
    let bottom = SCALE.top + SCALE.height;
    let mut svg = "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 900 500' role='img' \
                   font-family='DejaVu Sans, Verdana, sans-serif' font-size='12' fill='#222'>\n"
        .to_owned();
    svg += &format!("<title>{}</title>\n{}", verdict(episode), block(0.0, 0.0, 900.0, 500.0, "white"));
    svg += &format!("<g font-size='15'>{}</g>\n", label(LEFT, 28.0, "start", verdict(episode)));

    for (panel, marks) in [(&POSITION, &[-1.0, -0.5, 0.0, 0.5, 1.0][..]), (&SCALE, &[0.0, 0.5, 1.0])] {
        // A mode holds from the tick that enters it, and the first one from the start.
        for (index, stretch) in episode.stretches().enumerate() {
            let entered = stretch[0].time.as_secs_f64();
            let (from, to) = (if index == 0 { LEFT } else { x(entered) }, x(entered + DT * stretch.len() as f64));
            svg += &block(from, panel.top, to - from, panel.height, colour(stretch[0].mode));
        }
        for &mark in marks {
            svg += &line([(LEFT, panel.y(mark)), (LEFT + WIDTH, panel.y(mark))], "stroke='white'");
            svg += &label(LEFT - 6.0, panel.y(mark) + 4.0, "end", mark);
        }
        let middle = panel.top + panel.height / 2.0;
        svg += &format!("<g transform='rotate(-90)'>{}</g>\n", label(-middle, 24.0, "middle", panel.title));
    }
    for fifth in 0..=5 {
        let time = seconds * f64::from(fifth) / 5.0;
        svg += &label(x(time), bottom + 18.0, "middle", format!("{} s", (time * 100.0).round() / 100.0));
    }
    for (index, fault) in faults.iter().filter(|fault| fault.time.as_secs_f64() < seconds).enumerate() {
        let at = x(fault.time.as_secs_f64());
        let (beside, anchor) = if at < LEFT + WIDTH * 0.8 { (at + 5.0, "start") } else { (at - 5.0, "end") };
        svg += &line([(at, POSITION.top), (at, bottom)], "stroke='#b3261e' stroke-dasharray='2 3'");
        svg += &label(beside, POSITION.top + 14.0 * (1 + index % 18) as f64, anchor, fault.kind);
    }

    type Curve = (&'static Panel, &'static str, fn(&Moment) -> f64, &'static str);
    let curves: [Curve; 4] = [
        (&POSITION, "target", |moment| moment.target, "stroke='#222' stroke-dasharray='6 4'"),
        (&POSITION, "position", |moment| moment.position, "stroke='#1558b0' stroke-width='2.5'"),
        (&POSITION, "estimate", |moment| moment.estimate, "stroke='#e8710a' stroke-width='1.2'"),
        (&SCALE, "command scale", |moment| moment.scale, "stroke='#555' stroke-width='2'"),
    ];
    for (index, (panel, name, value, style)) in curves.into_iter().enumerate() {
        let moments = episode.trace.iter().step_by(episode.trace.len().div_ceil(MOST_POINTS));
        svg += &line(moments.map(|moment| (x(moment.time.as_secs_f64()), panel.y(value(moment)))), style);
        let left = LEFT + 130.0 * index as f64;
        svg += &(line([(left, 52.0), (left + 28.0, 52.0)], style) + &label(left + 34.0, 56.0, "start", name));
    }
    for (index, &mode) in Mode::ALL.iter().filter(|&&mode| mode != Mode::Boot).enumerate() {
        let left = LEFT + 130.0 * index as f64;
        svg += &(block(left, 464.0, 22.0, 16.0, colour(mode)) + &label(left + 28.0, 476.0, "start", mode));
    }
    svg + "</svg>\n"
}
