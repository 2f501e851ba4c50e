//! Lowers probes.

use super::Lowering;
use crate::example_file::{conflicts, read_example_file};
use crate::{Code, counted};
use afsmc_grammar::ast::{self, ExprKind};
use afsmc_runtime::table::{Choice, Example, MAX_CHOICES, Probe};
use afsmc_runtime::{Id, ProbeId, Type};

/// The longest text that a probe may generate, in tokens.
const MAX_TOKENS: i64 = 4_096;

impl Lowering<'_> {
    pub(super) fn declare_probes(&mut self, probes: &[ast::Probe]) {
        for declared in probes {
            let probe = self.lower_probe(declared);
            let outcome = self.names.probes.declare(&declared.signature.name, ProbeId::at(self.parts.probes.len()));
            if self.is_first("probe", &declared.signature.name, outcome) {
                self.parts.probes.push(probe);
                self.places.probes.push(declared.signature.name.span);
            }
        }
    }

    fn lower_probe(&mut self, declared: &ast::Probe) -> Probe {
        self.check_shape(declared);
        let choices = self.distinct("choice", &declared.choices, |choice| &choice.name);
        let mut probe = Probe {
            signature: self.signature(&declared.signature),
            ask: declared.ask.as_ref().map(|ask| self.wording(ask, declared)).unwrap_or_default(),
            choices: choices
                .iter()
                .map(|choice| Choice {
                    name: choice.name.text.clone(),
                    meaning: self.wording(&choice.meaning, declared),
                })
                .collect(),
            max_tokens: declared.max_tokens.as_ref().map(|count| self.max_tokens(count).unwrap_or(1)),
            examples: Vec::new(),
            temperature: declared
                .temperature
                .as_ref()
                .and_then(|temperature| self.temperature(temperature))
                .unwrap_or(1.0),
            sample: declared.sample,
            role: declared.role.as_ref().map(|role| role.text.clone()),
            in_conversation: declared.in_conversation,
        };
        let reported = self.diagnostics.len();
        let mut examples = Vec::new();
        for (position, choice) in choices.iter().enumerate() {
            let likes = choice.like.iter().filter_map(|like| Some((like.span, self.like(like, declared)?)));
            examples.extend(likes.map(|(span, args)| (span, Example { args, choice: Some(position as u32) })));
        }
        for file in declared.example_files.iter().filter(|_| !declared.is_damaged && !choices.is_empty()) {
            if let Some(&index) = self.loaded.example_files.get(&file.path.span) {
                let source = self.sources.file(index);
                examples.extend(read_example_file(source, Some(file), &probe, &self.parts, self.diagnostics));
            }
        }
        let (spans, examples): (Vec<_>, _) = examples.into_iter().unzip();
        probe.examples = examples;
        let has_every_file =
            declared.example_files.iter().all(|file| self.loaded.example_files.contains_key(&file.path.span));
        if self.diagnostics.len() == reported && has_every_file && !probe.examples.is_empty() {
            self.check_every_choice_has_examples(&probe, &choices);
        }
        self.diagnostics.extend(conflicts(&probe, &spans));
        probe
    }

    fn check_shape(&mut self, declared: &ast::Probe) {
        let name = &declared.signature.name;
        if let Some(fallback) = declared.choices.iter().find(|choice| choice.name.text == "else") {
            self.report(
                Code::DuplicateName,
                fallback.name.span,
                "`else` is the arm for every other answer",
                "give the choice another name",
            );
        }
        if declared.is_damaged {
            return;
        }
        if declared.ask.is_none() {
            self.report(
                Code::Syntax,
                name.span,
                format!("the probe `{}` asks nothing", name.text),
                "add a line `ask \"question\"`",
            );
        }
        match (&declared.max_tokens, declared.choices.len()) {
            (Some(_), 0) => {
                if let Some(file) = declared.example_files.first() {
                    self.report(
                        Code::Syntax,
                        file.path.span,
                        "a probe that generates a text takes no examples",
                        "remove this line, or give it choices",
                    );
                }
            }
            (Some(count), _) => {
                self.report(
                    Code::Syntax,
                    count.span,
                    "a probe has choices or `max_tokens`, not both",
                    "remove this line to pick a choice, or the choices to generate a text",
                );
            }
            (None, 2..=MAX_CHOICES) => {}
            (None, count) => {
                let help = if count < 2 {
                    "add lines `choice NAME \"meaning\"`, or `max_tokens N` for a text"
                } else {
                    "ask in two stages: first for the group, then within it"
                };
                self.report(
                    Code::Limit,
                    name.span,
                    format!("`{}` has {}, but a probe has 2 to {MAX_CHOICES}", name.text, counted(count, "choice")),
                    help,
                );
            }
        }
    }

    /// A text that the model is shown with every question.
    fn wording(&mut self, written: &ast::Expr, probe: &ast::Probe) -> String {
        let is_parameter = |piece: &&ast::Expr| matches!(&piece.kind, ExprKind::Name(name) if probe.signature.fields.iter().any(|field| field.name.text == name.text));
        if let ExprKind::Format(pieces) = &written.kind
            && let Some(parameter) = pieces.iter().find(is_parameter)
        {
            let help = "leave it out: the model is shown each argument after the question, under its parameter's name";
            return self
                .mismatch(parameter.span, "a probe's wording cannot hold its parameters", help)
                .unwrap_or_default();
        }
        let text = self.constant(written, &Type::Text, "a probe's wording", Code::TypeMismatch);
        text.and_then(|text| Some(text.as_text()?.to_owned())).unwrap_or_default()
    }

    /// An example's arguments: a text for one parameter, or a list with a value for each.
    fn like(&mut self, written: &ast::Expr, probe: &ast::Probe) -> Option<Vec<String>> {
        let parameters = probe.signature.fields.len();
        let args: Vec<&ast::Expr> = match &written.kind {
            ExprKind::List(args) if parameters > 1 => args.iter().collect(),
            _ => vec![written],
        };
        if args.len() != parameters {
            let message = format!(
                "`{}` has {}, but this example gives {}",
                probe.signature.name.text,
                counted(parameters, "parameter"),
                counted(args.len(), "value")
            );
            return self.mismatch(
                written.span,
                message,
                "an example has a value for each parameter, as in `like [[\"first\", \"second\"]]`",
            );
        }
        let shown = args.into_iter().map(|arg| {
            let lowered = self.expr(arg, None)?;
            let value = self.fold(lowered, "an example", Code::TypeMismatch)?;
            Some(self.parts.show(&value, self.type_of(lowered)).plain().to_string())
        });
        shown.collect()
    }

    fn check_every_choice_has_examples(&mut self, probe: &Probe, choices: &[&ast::Choice]) {
        let mut has_example = vec![false; choices.len()];
        probe
            .examples
            .iter()
            .filter_map(|example| example.choice)
            .for_each(|choice| has_example[choice as usize] = true);
        for (choice, _) in choices.iter().zip(has_example).filter(|&(_, has_example)| !has_example) {
            let message =
                format!("the choice `{}` has no example, though `{}` has some", choice.name.text, probe.signature.name);
            self.report(
                Code::NoExample,
                choice.name.span,
                message,
                "give it some too, so that the examples do not tilt the answers away from it",
            );
        }
    }

    fn max_tokens(&mut self, written: &ast::Expr) -> Option<u32> {
        let count = self.constant(written, &Type::INT, "`max_tokens`", Code::TypeMismatch)?.as_whole()?;
        if !(1..=MAX_TOKENS).contains(&count) {
            self.report(
                Code::Limit,
                written.span,
                format!("`max_tokens` is from 1 to {MAX_TOKENS}, but this is {count}"),
                "a probe is for a short text",
            );
            return None;
        }
        Some(count as u32)
    }

    fn temperature(&mut self, written: &ast::Expr) -> Option<f64> {
        let temperature = self.constant(written, &Type::Float, "a temperature", Code::BadThreshold)?.as_float()?;
        if temperature <= 0.0 {
            let help = "leave the line out: without `sample`, the best choice always wins";
            self.report(
                Code::BadThreshold,
                written.span,
                format!("a temperature is above 0, but this is {temperature}"),
                help,
            );
        }
        Some(temperature)
    }
}
