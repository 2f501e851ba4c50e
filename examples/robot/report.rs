//! An episode in words.

use crate::episode::Episode;
use crate::logs::{Incident, Reason, Refusal, Transition};
use crate::sub_agents::{NAMES, complaints};
use afsmc_host::{Content, Fallback, HostError};
use std::time::Duration;

/// How much of an adviser's own words is shown.
const MOST_CHARACTERS: usize = 160;

pub(crate) fn report(episode: &Episode) -> Result<String, HostError> {
    let supervisor = &episode.supervisor;
    let (logs, table) = (supervisor.logs(), supervisor.session.machine().table());
    let name = |event| &table.events[event].signature.name;
    let mut text = format!("{}\nmode {}, action {}\n", verdict(episode), logs.mode, supervisor.action()?);

    let statuses = NAMES.iter().zip(supervisor.sub_agents.statuses());
    text += &section(
        "sub-agents",
        statuses.map(|(name, status)| format!("{name:<11} {:<8} {}", status.health, status.message)),
    );
    let mut steps = 0;
    text += &section(
        "modes",
        episode.stretches().map(|stretch| {
            steps += stretch.len();
            format!("{:<11} steps {} to {steps}", stretch[0].mode, steps + 1 - stretch.len())
        }),
    );
    text += &section(
        "transitions",
        logs.transitions
            .iter()
            .map(|&Transition { time, from, event, to }| format!("{}  {from} -> {to} on {}", stamp(time), name(event))),
    );
    text += &section(
        "refusals",
        logs.refusals
            .iter()
            .map(|&Refusal { time, mode, event }| format!("{}  {} in {mode}", stamp(time), name(event))),
    );
    text += &section(
        "incidents",
        logs.incidents
            .iter()
            .map(|Incident { time, action, reason }| format!("{}  {action:<9}  {}", stamp(*time), explained(reason))),
    );

    for brain in supervisor.session.summary().probes.iter().filter(|brain| brain.calls > 0) {
        let unanswered = brain.calls - brain.accepted - brain.fallbacks.iter().sum::<usize>();
        let causes =
            Fallback::ALL.iter().zip(brain.fallbacks).map(|(cause, count)| format!(", {} {count}", cause.name()));
        text +=
            &format!("\nadviser\n  asked {}: accepted {}{}", brain.calls, brain.accepted, String::from_iter(causes));
        text += &format!(", late or unanswered {unanswered}\n");
        if brain.timed > 0 {
            text += &format!("  slowest answer {:.0} ms\n", brain.longest_ms);
        }
    }
    Ok(text)
}

pub(crate) fn verdict(episode: &Episode) -> String {
    let outcome = if episode.success { "success" } else { "missed" };
    format!("{outcome}: the robot ended {:.4} from its target", episode.error)
}

fn section(title: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: String = lines.map(|line| format!("  {line}\n")).collect();
    format!("\n{title}\n{}", if lines.is_empty() { "  none\n" } else { &lines })
}

fn stamp(time: Duration) -> String {
    format!("{:.2} s", time.as_secs_f64())
}

fn explained(reason: &Reason) -> String {
    match reason {
        Reason::Rules(statuses) => format!("[rules] {}", complaints(statuses.each_ref())),
        Reason::Advice(said) => format!("[llm] {}", quoted(said)),
        Reason::Overruled(said, cause) => format!("[rules] advice set aside ({}): {}", cause.name(), quoted(said)),
    }
}

/// A model's words are escaped, so that they cannot steer the terminal.
fn quoted(said: &Content) -> String {
    let shortened = |text: &str| format!("{:?}", text.chars().take(MOST_CHARACTERS).collect::<String>());
    match said {
        Content::Choice { name, confidence, .. } => format!("{} with confidence {confidence:.2}", shortened(name)),
        Content::Value { .. } => "a value".into(),
        Content::Text(text) | Content::Error(text) => shortened(text),
    }
}
