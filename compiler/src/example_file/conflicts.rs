//! Finds a text that is an example of two answers.

use crate::{Code, Diagnostic};
use afsmc_grammar::ast::Span;
use afsmc_runtime::table::{Parts, Probe};
use foldhash::HashMap;

/// Warnings for a probe whose examples are written at these places.
pub(crate) fn conflicts(probe: &Probe, parts: &Parts, spans: &[Span]) -> Vec<Diagnostic> {
    let label = |position: usize| match probe.examples[position].choice {
        Some(choice) => format!("`{}`", probe.choices[choice as usize].name),
        None if let Some((value, ty)) =
            probe.examples[position].value.as_ref().zip(probe.signature.result.as_ref()) =>
        {
            format!("`{}`", parts.show(value, ty))
        }
        None => "\"none of these\"".into(),
    };
    let (mut first_with, mut found) = (HashMap::default(), Vec::new());
    for (position, example) in probe.examples.iter().enumerate() {
        let words = example.args.iter().flat_map(|arg| arg.split_whitespace().chain(["\n"]));
        let first = *first_with.entry(words.collect::<Vec<_>>().join(" ").to_lowercase()).or_insert(position);
        if first != position && label(first) != label(position) && found.len() < super::MOST_MISTAKES {
            let message = format!("this is an example of {}, and also of {}", label(position), label(first));
            let help = "correct one of the labels, or remove both examples";
            found
                .push_mut(Diagnostic::new(Code::ConflictingExamples, spans[position], message, help))
                .related(spans[first], format!("the same text, as {}", label(first)));
        }
    }
    found
}
