//! The summary that a run ends with.

use afsmc_compiler::counted;
use afsmc_host::{ProbeSummary, Summary};
use afsmc_runtime::{Fallback, Table};

/// How many of the inputs that are still deferred are named.
const MOST_NAMED: usize = 20;

pub(super) fn text(summary: &Summary, table: &Table) -> String {
    let counts = [(summary.deferred, "deferred"), (summary.invalid, "invalid")];
    let mut totals = vec![counted(summary.steps, "step"), format!("{} refused", summary.refused)];
    totals.extend(counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{count} {what}")));
    totals.extend((summary.faults > 0).then(|| counted(summary.faults, "fault")));
    totals.extend(
        (summary.unheard_errors > 0).then(|| counted(summary.unheard_errors, "failed op") + " with no `on error`"),
    );
    let mut lines = vec![String::new(), totals.join(", ")];
    let asked = summary.probes.entries().filter(|(_, probe)| probe.calls > 0);
    lines.extend(asked.map(|(id, probe)| format!("{}: {}", table.probes[id].signature.name, probe_text(probe))));
    if summary.was_cut_short {
        lines.push("the run ended early, because the machine could not go on from its last fault".into());
    }
    if summary.is_finished && summary.steps == 0 {
        lines.push("the stored run has finished, so it takes no more input".into());
    }
    if summary.unfinished_ops > 0 {
        lines.push(format!("{} unfinished", counted(summary.unfinished_ops, "op")));
    }
    if summary.left_events_unread {
        lines.push("the input ended while `--events` was still being written; the rest of it was not read".into());
    }
    for &probe in &summary.still_asking {
        lines.push(format!("still waiting for an answer to `{}`", table.probes[probe].signature.name));
    }
    if !summary.still_deferred.is_empty() {
        let named = summary.still_deferred.iter().take(MOST_NAMED);
        let mut named: Vec<String> =
            named.map(|&(line, event)| format!("`{}` from line {line}", table.events[event].signature.name)).collect();
        named.extend(
            summary.still_deferred.len().checked_sub(MOST_NAMED + 1).map(|more| format!("and {} more", more + 1)),
        );
        lines.push(format!("still deferred and waiting: {}", named.join(", ")));
    }
    lines.join("\n") + "\n"
}

fn probe_text(probe: &ProbeSummary) -> String {
    let mut text = format!("{}, {} accepted", counted(probe.calls, "call"), probe.accepted);
    for (cause, count) in Fallback::ALL.into_iter().zip(probe.fallbacks).filter(|&(_, count)| count > 0) {
        text += &format!(", {count} {}", cause.name());
    }
    if probe.timed > 0 {
        text +=
            &format!("; {:.1} ms on average, {:.1} ms at most", probe.total_ms / probe.timed as f64, probe.longest_ms);
    }
    text
}
