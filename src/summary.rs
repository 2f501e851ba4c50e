//! The summary that a run ends with.

use afsmc_compiler::counted;
use afsmc_host::{ProbeSummary, Stream, Summary, Unread};
use afsmc_runtime::duration::{Readable, SECOND};
use afsmc_runtime::listing::readable_trigger;
use afsmc_runtime::{Fallback, Table};
use std::time::Duration;

/// How many timers, and inputs that are still deferred, are named.
const MOST_NAMED: usize = 20;

pub(crate) fn text(summary: &Summary, table: &Table) -> String {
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
    let timer = |handler| {
        format!("`{}` in `{}`", readable_trigger(table, handler), table.states[table.handlers[handler].source].name)
    };
    if summary.was_cut_short {
        lines.push("the run ended early, because the machine could not go on from its last fault".into());
    }
    lines.extend(
        summary
            .stuck_timer
            .map(|stuck| format!("{} stays due, and a stored run fires it once the machine is mended", timer(stuck))),
    );
    if summary.lines_after_end > 0 {
        lines.push(format!(
            "the stored run has finished, so it refused {} of input",
            counted(summary.lines_after_end, "line")
        ));
    } else if summary.is_finished && summary.steps == 0 {
        lines.push("the stored run has finished, so it takes no more input".into());
    }
    if summary.unfinished_ops > 0 {
        lines.push(format!("{} unfinished", counted(summary.unfinished_ops, "op")));
    }
    lines.extend(summary.parked_ops.iter().map(|(&op, &count)| {
        let name = &table.ops[op].name;
        format!(
            "the store keeps {} of `{name}` for a run that can carry it out; `--forget {name}` gives that up",
            counted(count, "unfinished op")
        )
    }));
    lines.extend(summary.unread.iter().map(unread_text));
    if !summary.pending_timers.is_empty() {
        let left = |left: &Duration| roughly(left.as_secs_f64());
        let timers =
            summary.pending_timers.iter().map(|(handler, time)| format!("{}, due in {}", timer(*handler), left(time)));
        lines.push(format!("still pending: {}", some_of(timers, "; ")));
    }
    lines.extend(
        summary
            .next_timer
            .map(|left| format!("still pending: timers, the first due in {}", roughly(left.as_secs_f64()))),
    );
    let calls = summary
        .still_calling
        .iter()
        .map(|(id, op)| format!("still waiting for a reply to `{}` ({id})", table.ops[*op].name));
    lines.extend(calls);
    for &probe in &summary.still_asking {
        lines.push(format!("still waiting for an answer to `{}`", table.probes[probe].signature.name));
    }
    if !summary.still_deferred.is_empty() {
        let name = |&(line, event)| format!("`{}` from line {line}", table.events[event].signature.name);
        lines.push(format!("still deferred and waiting: {}", some_of(summary.still_deferred.iter().map(name), ", ")));
    }
    lines.join("\n") + "\n"
}

fn some_of(names: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let more = (names.len() > MOST_NAMED).then(|| format!("and {} more", names.len() - MOST_NAMED));
    Vec::from_iter(names.take(MOST_NAMED).chain(more)).join(separator)
}

fn unread_text(unread: &Unread) -> String {
    let stream = if unread.stream == Stream::Events { "`--events`" } else { "the input" };
    let seen = unread.from_line.map(|line| match unread.stored_lines {
        0 => format!("{stream} was left unread from line {line} on"),
        count => format!(
            "the store keeps {} of {stream} for the next run, from line {line} on",
            counted(count, "unread line")
        ),
    });
    let open = unread.has_writer.then(|| format!("{stream} was still being written; the rest of it was left unread"));
    Vec::from_iter(seen.into_iter().chain(open)).join("\n")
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

/// A span in the largest unit of which it has at least two.
pub(crate) fn roughly(seconds: f64) -> Readable {
    let unit = [86_400.0, 3_600.0, 60.0, 1.0].into_iter().find(|unit| seconds >= 2.0 * unit).unwrap_or(0.001);
    Readable(((seconds.max(0.0) / unit).round() * unit * SECOND as f64).round() as i64)
}
