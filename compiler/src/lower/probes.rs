//! Probes, with their examples.

use super::Lowerer;
use crate::diagnostic::{Code, Report};
use crate::example_file::{conflicts, read_example_file};
use crate::load::Loaded;
use crate::sources::Sources;
use crate::typed::{self, ProbeBody};
use afsmc_grammar::ast::{Name, Span};
use afsmc_runtime::table::{Choice, Example, Probe};

/// The longest text that a probe may generate, in tokens.
const MAX_TOKENS: i64 = 4_096;

impl<'a> Lowerer<'a> {
    pub(super) fn probe(&mut self, declared: &'a typed::Probe<'a>, loaded: &Loaded, sources: &Sources) {
        let Some(body) = &declared.body else { return };
        let (written, choices) = (body.written, declared.choices.iter().zip(&body.meanings));
        let mut probe = Probe {
            signature: self.signature(&declared.signature),
            ask: self.wording(&body.ask),
            choices: choices
                .map(|(name, meaning)| Choice { name: name.text.clone(), meaning: self.wording(meaning) })
                .collect(),
            max_tokens: body.max_tokens.as_ref().and_then(|count| self.max_tokens(count)),
            examples: Vec::new(),
            temperature: body.temperature.as_ref().and_then(|temperature| self.temperature(temperature)).unwrap_or(1.0),
            sample: written.sample,
            role: written.role.as_ref().map(|role| role.text.clone()),
            in_conversation: written.in_conversation,
        };
        let reported = self.diagnostics.len();
        let mut examples = self.written_examples(body);
        let files = written.example_files.iter().map(|file| (file, loaded.example_files.get(&file.path.span)));
        for (file, index) in files
            .clone()
            .filter(|_| !written.is_damaged && (!probe.choices.is_empty() || probe.signature.result.is_some()))
        {
            let read =
                |&index| read_example_file(sources.file(index), Some(file), &probe, &self.parts, self.diagnostics);
            examples.extend(index.into_iter().flat_map(read));
        }
        let spans: Vec<Span>;
        (spans, probe.examples) = examples.into_iter().unzip();
        let has_them_all = self.diagnostics.len() == reported
            && !body.lacks_an_example
            && files.clone().all(|(_, index)| index.is_some());
        if has_them_all && !probe.examples.is_empty() {
            self.check_every_choice_has_examples(&probe, &declared.choices);
        }
        self.diagnostics.extend(conflicts(&probe, &self.parts, &spans));
        self.parts.probes.push(probe);
        self.source_map.probes.push(declared.signature.name.span);
    }

    fn wording(&mut self, text: &'a Option<typed::Expr>) -> String {
        text.as_ref().and_then(|text| Some(self.constant(text)?.as_text()?.to_owned())).unwrap_or_default()
    }

    fn written_examples(&mut self, body: &'a ProbeBody<'a>) -> Vec<(Span, Example)> {
        let example = |(span, choice, args): &'a (Span, u32, Vec<typed::Expr>)| {
            let shown = |arg: &'a typed::Expr| {
                self.constant(arg).map(|value| self.parts.show(&value, &arg.ty).plain().to_string())
            };
            Some((
                *span,
                Example { args: args.iter().map(shown).collect::<Option<_>>()?, choice: Some(*choice), value: None },
            ))
        };
        body.examples.iter().filter_map(example).collect()
    }

    fn check_every_choice_has_examples(&mut self, probe: &Probe, choices: &[Name]) {
        let mut has_example = vec![false; choices.len()];
        probe
            .examples
            .iter()
            .filter_map(|example| example.choice)
            .for_each(|choice| has_example[choice as usize] = true);
        for (choice, _) in choices.iter().zip(has_example).filter(|&(_, has_example)| !has_example) {
            let message =
                format!("the choice `{}` has no example, though `{}` has some", choice.text, probe.signature.name);
            let help = "give it some too, so that the examples do not tilt the answers away from it";
            self.diagnostics.report(Code::NoExample, choice.span, message, help);
        }
    }

    fn max_tokens(&mut self, written: &'a typed::Expr) -> Option<u32> {
        let count = self.constant(written)?.as_whole()?;
        if !(1..=MAX_TOKENS).contains(&count) {
            let message = format!("`max_tokens` is from 1 to {MAX_TOKENS}, but this is {count}");
            return self.diagnostics.fail(Code::Limit, written.span, message, "a probe is for a short text");
        }
        Some(count as u32)
    }

    fn temperature(&mut self, written: &'a typed::Expr) -> Option<f64> {
        let temperature = self.constant(written)?.as_float()?;
        if temperature <= 0.0 {
            let message = format!("a temperature is above 0, but this is {temperature}");
            let help = "leave the line out: without `sample`, the best choice always wins";
            return self.diagnostics.fail(Code::BadThreshold, written.span, message, help);
        }
        Some(temperature)
    }
}
