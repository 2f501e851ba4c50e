//! The last lines of `check`: the counts, and the verdict on each property.

use crate::terminal::{BAD, DOUBTFUL, GOOD, Palette, printable};
use afsmc_compiler::{Diagnostic, Program, counted};
use afsmc_prover::{Proof, Unsettled, Verdict};
use afsmc_runtime::duration::Readable;
use afsmc_runtime::table::PropertyKind;
use std::path::Path;

pub(super) fn summary(
    path: &Path,
    has_passed: bool,
    diagnostics: &[Diagnostic],
    proved: Option<(&Program, &Proof)>,
    palette: Palette,
) -> String {
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    let counts = [(errors, "error", BAD), (diagnostics.len() - errors, "warning", DOUBTFUL)];
    let counts = counts.into_iter().filter(|&(count, ..)| count > 0);
    let mut words: Vec<String> =
        counts.map(|(count, noun, style)| palette.paint(style, counted(count, noun)).to_string()).collect();
    if has_passed {
        words.insert(0, palette.paint(GOOD, "ok").to_string());
    }
    let heading = format!("{}: {}", printable(path.display()), words.join(", "));
    let Some((program, proof)) = proved else { return heading + "\n" };
    let lines = match (errors, &proof.verdicts[..]) {
        (0, _) => verdict_lines(program, proof, palette),
        // The findings have said it all.
        (_, [] | [(_, Verdict::Refuted(_) | Verdict::Unproved(_))]) => Vec::new(),
        _ => verdict_lines(program, proof, palette),
    };
    let size = if errors == 0 && proof.states > 0 {
        format!("; proved over {}", counted(proof.states, "state"))
    } else {
        String::new()
    };
    let unsettled = unsettled(proof).map(|text| format!("{} {text}", palette.paint(DOUBTFUL, "?")));
    lines.into_iter().chain(unsettled).fold(format!("{heading}{size}\n"), |text, line| format!("{text}  {line}\n"))
}

fn verdict_lines(program: &Program, proof: &Proof, palette: Palette) -> Vec<String> {
    let line = |verdict: &Verdict, claim: &str, remark: &str| match verdict {
        Verdict::Proved(_) => format!("{} {claim}{remark}", palette.paint(GOOD, "✓")),
        Verdict::Refuted(_) => format!("{} {claim}: refuted", palette.paint(BAD, "✗")),
        Verdict::Unproved(_) => format!("{} {claim}: unproved", palette.paint(DOUBTFUL, "?")),
    };
    let mut lines = Vec::new();
    for (id, verdict) in &proof.verdicts {
        let property = &program.table.properties[*id];
        let remark = match (property.kind, verdict) {
            (PropertyKind::Reachable, Verdict::Proved(Some(witness))) => {
                format!(", after {}", counted(witness.len(), "input"))
            }
            (PropertyKind::Recoverable, _) => ": every run can get back".into(),
            (PropertyKind::LeadsTo { within: Some(bound), .. }, _) => format!(", within {}", Readable(bound)),
            (PropertyKind::LeadsTo { .. }, _) => ", sooner or later".into(),
            _ => String::new(),
        };
        lines.push(line(verdict, &format!("{} {}", property.kind.keyword(), property.name), &remark));
    }
    match (&proof.steps, proof.overflows.first()) {
        (Some(verdict @ Verdict::Proved(_)), Some(&first)) => {
            let ((number, text), more) = (program.describe(first), proof.overflows.len() - 1);
            let others = if more > 0 { format!(" and {}", counted(more, "more place")) } else { String::new() };
            lines.push(line(verdict, "every step settles, and keeps to the declared ranges", ""));
            lines.push(format!(
                "  overflow is left to run time: extreme values may cause it in `{text}` (line {number}){others}"
            ));
        }
        (Some(verdict @ Verdict::Proved(_)), None) => {
            lines.push(line(verdict, "no value leaves its range, and every step settles", ""))
        }
        (Some(verdict), _) => lines.push(line(verdict, "that no step faults", "")),
        (None, _) => {}
    }
    let is_proved = |id| proof.verdicts.iter().any(|(own, verdict)| *own == id && verdict.is_proved());
    let may_fault = !proof.steps.as_ref().is_some_and(Verdict::is_proved)
        || program
            .table
            .properties
            .entries()
            .any(|(id, property)| property.kind == PropertyKind::Invariant && !is_proved(id));
    if may_fault && proof.verdicts.iter().any(|(_, verdict)| verdict.is_proved()) {
        lines.push("  each ✓ stands on its own: it says nothing of a run once another rule has made it fault".into());
    }
    lines
}

fn unsettled(proof: &Proof) -> Option<String> {
    let name = |kind: &Unsettled| match kind {
        Unsettled::DeadCode => "dead code",
        Unsettled::DeadEnds => "dead ends",
        Unsettled::Questions => "probe loops and dropped inputs",
        Unsettled::Premises => "premises that no run meets",
    };
    let names: Vec<&str> = proof.unsettled.iter().map(name).collect();
    (!names.is_empty()).then(|| format!("not settled, so some warnings may be missing: {}", names.join("; ")))
}
