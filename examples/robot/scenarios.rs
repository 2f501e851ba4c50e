//! The scenarios that docs/robot.md compares with the original, each over twenty seeds.

use crate::episode::{Episode, reference};
use crate::options::Options;
use crate::vocabulary::{Action, Mode};
use miette::IntoDiagnostic;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const SEEDS: u64 = 20;

/// A scenario, with what the original's supervisor did in it.
pub(crate) struct Scenario {
    pub(crate) options: &'static str,
    /// Its most common final mode, and how often that was.
    pub(crate) original_ending: (Mode, usize),
    original_tick: &'static str,
    /// With `limit`, and without.
    original_successes: (usize, usize),
}

const fn scenario(
    options: &'static str,
    original_ending: (Mode, usize),
    original_tick: &'static str,
    original_successes: (usize, usize),
) -> Scenario {
    Scenario { options, original_ending, original_tick, original_successes }
}

pub(crate) const SCENARIOS: [Scenario; 11] = [
    scenario("", (Mode::Nominal, 20), "", (20, 20)),
    scenario("--fault gain_loss=0.4", (Mode::Nominal, 16), "41, 75, 83", (20, 20)),
    scenario("--fault gain_loss=0.05", (Mode::SafeStop, 16), "56, 61, 76", (3, 3)),
    scenario("--fault friction=6", (Mode::Degraded, 20), "42, 56, 66", (12, 20)),
    scenario("--fault push=3", (Mode::Degraded, 20), "44, 61, 69", (0, 9)),
    scenario("--fault encoder_dropout", (Mode::Degraded, 20), "26", (3, 15)),
    scenario("--fault encoder_offset=0.3", (Mode::Degraded, 20), "27", (3, 14)),
    scenario("--fault encoder_dropout@0.2", (Mode::Calibrating, 20), "", (2, 9)),
    scenario("--drop-telemetry 2", (Mode::SafeStop, 20), "50", (9, 10)),
    scenario("--fault gain_loss=0.05 --no-heal", (Mode::Degraded, 17), "34, 35, 51", (3, 3)),
    scenario("--fault push=3 --no-heal", (Mode::Degraded, 20), "44, 61, 69", (0, 0)),
];

/// How a scenario's episodes went.
pub(crate) struct Tally {
    /// How many ended in each mode and action, the most common first.
    pub(crate) endings: Vec<((Mode, Action), usize)>,
    /// The tick on which each entered the gravest mode that any ended in, ascending.
    ticks: Vec<usize>,
    successes: usize,
}

impl Scenario {
    pub(crate) fn tally(&self, first_seed: u64, unlimited: bool) -> miette::Result<Tally> {
        let options = Options::of(self.options).into_diagnostic()?;
        let (mut endings, mut last_changes, mut successes) = (BTreeMap::new(), Vec::new(), 0);
        for seed in (0..SEEDS).map(|offset| first_seed.wrapping_add(offset)) {
            let episode = Episode::run(&Options { seed, unlimited, ..options.clone() }, reference)?;
            let mode = episode.supervisor.logs().mode;
            *endings.entry((mode, episode.supervisor.action()?)).or_default() += 1;
            last_changes.push((mode, episode.trace.len() + 1 - episode.stretches().last().map_or(0, <[_]>::len)));
            successes += usize::from(episode.success);
        }
        last_changes.sort_unstable();
        let gravest = last_changes.last().map(|&(mode, _)| mode).filter(|&mode| mode > Mode::Nominal);
        let ticks = last_changes.iter().filter(|&&(mode, _)| Some(mode) == gravest).map(|&(_, tick)| tick).collect();
        let mut endings = Vec::from_iter(endings);
        endings.sort_by_key(|&(_, count)| Reverse(count));
        Ok(Tally { endings, ticks, successes })
    }
}

/// Every scenario as a Markdown table, with the original's figures in brackets.
pub(crate) fn table(first_seed: u64) -> miette::Result<String> {
    let mut text = "| Options | Final mode / action | The original's most common | Tick of the change | Successes | \
                    With `--unlimited` |\n|---|---|---|---|---|---|\n"
        .to_owned();
    for scenario in &SCENARIOS {
        let (limited, unlimited) = (scenario.tally(first_seed, false)?, scenario.tally(first_seed, true)?);
        let options = if scenario.options.is_empty() { "none".into() } else { format!("`{}`", scenario.options) };
        let endings = limited.endings.iter().map(|((mode, action), count)| format!("{mode} / {action}, {count}"));
        let ticks = match limited.ticks[..] {
            [] => String::new(),
            [first, .., last] if first != last => {
                format!("{first}, {}, {last}", limited.ticks[limited.ticks.len() / 2])
            }
            [only, ..] => only.to_string(),
        };
        let Scenario { original_ending: (mode, count), original_tick, original_successes: (with, without), .. } =
            scenario;
        let original_tick = if original_tick.is_empty() { String::new() } else { format!(" ({original_tick})") };
        text += &format!(
            "| {options} | {} | {mode}, {count} | {ticks}{original_tick} | {} ({with}) | {} ({without}) |\n",
            endings.collect::<Vec<_>>().join("; "),
            limited.successes,
            unlimited.successes,
        );
    }
    Ok(text)
}
