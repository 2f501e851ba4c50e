//! Probes.

use super::Checker;
use crate::diagnostic::Code;
use crate::typed::{Expr, Probe, ProbeBody};
use afsmc_grammar::ast::{self, ExprKind};
use afsmc_runtime::table::MAX_CHOICES;
use afsmc_runtime::{Type, counted};

impl<'a> Checker<'a, '_> {
    pub(super) fn define_probes(&mut self) {
        self.machine.probes = self.input.declarations.probes.map(|probe| self.define_probe(probe));
    }

    fn define_probe(&mut self, written: &'a ast::Probe) -> Probe<'a> {
        let choices = self.distinct("choice", &written.choices, |choice| &choice.name);
        let signature = self.signature(&written.signature);
        self.check_shape(written, signature.result_type());
        let likes =
            (0..).zip(&choices).flat_map(|(position, choice)| choice.like.iter().map(move |like| (position, like)));
        let examples: Vec<_> = likes
            .clone()
            .filter_map(|(position, like)| Some((like.span, position, self.like(like, written)?)))
            .collect();
        let body = ProbeBody {
            written,
            ask: written.ask.as_ref().and_then(|ask| self.wording(ask, written)),
            meanings: choices.iter().map(|choice| self.wording(&choice.meaning, written)).collect(),
            lacks_an_example: examples.len() < likes.count(),
            examples,
            max_tokens: written.max_tokens.as_ref().and_then(|count| self.constant(count, &Type::INT, &"`max_tokens`")),
            temperature: written.temperature.as_ref().and_then(|temperature| self.figure(temperature, "a temperature")),
        };
        let choices = choices.iter().map(|choice| choice.name.clone()).collect();
        Probe { signature, choices, generates: written.max_tokens.is_some(), body: Some(body) }
    }

    fn check_shape(&mut self, probe: &ast::Probe, result: Option<Type>) {
        let name = &probe.signature.name;
        if let Some(fallback) = probe.choices.iter().find(|choice| choice.name.text == "else") {
            let message = "`else` is the arm for every other answer";
            self.report(Code::DuplicateName, fallback.name.span, message, "give the choice another name");
        }
        if probe.is_damaged {
            return;
        }
        if probe.ask.is_none() {
            self.report(
                Code::Syntax,
                name.span,
                format!("the probe `{}` asks nothing", name.text),
                "add a line `ask \"question\"`",
            );
        }
        if let Some((span, _)) = probe.signature.result {
            return self.check_value_probe(probe, result, span);
        }
        match (&probe.max_tokens, probe.choices.len()) {
            (Some(_), 0) => {
                if let Some(file) = probe.example_files.first() {
                    let message = "a probe that generates a text takes no examples";
                    self.report(Code::Syntax, file.path.span, message, "remove this line, or give it choices");
                }
            }
            (Some(count), _) => {
                let help = "remove this line to pick a choice, or the choices to generate a text";
                self.report(Code::Syntax, count.span, "a probe has choices or `max_tokens`, not both", help);
            }
            (None, 2..=MAX_CHOICES) => {}
            (None, count) => {
                let help = match count {
                    ..2 => "add lines `choice NAME \"meaning\"`, or `max_tokens N` for a text",
                    _ => "ask in two stages: first for the group, then within it",
                };
                let message =
                    format!("`{}` has {}, but a probe has 2 to {MAX_CHOICES}", name.text, counted(count, "choice"));
                self.report(Code::Limit, name.span, message, help);
            }
        }
    }

    fn check_value_probe(&mut self, probe: &ast::Probe, result: Option<Type>, span: ast::Span) {
        let can_be_found = |ty: &Type| {
            matches!(ty, Type::Whole(..) | Type::Float | Type::Text) || matches!(ty.item(), Some(Type::Enum(_)))
        };
        if let Some(ty) = result.filter(|ty| !can_be_found(ty)) {
            let help = "it gives a number, a `text` or a list of an enum; for one of several, write `choice` lines in place of `-> TYPE`";
            self.report(Code::TypeMismatch, span, format!("a probe cannot give {}", self.describe(&ty)), help);
        }
        let lines =
            probe.choices.iter().map(|choice| choice.name.span).chain(probe.max_tokens.iter().map(|count| count.span));
        if let Some(line) = lines.min() {
            self.report(
                Code::Syntax,
                line,
                "a probe that gives a value has no choices and no `max_tokens`",
                "remove this line, or `-> TYPE`",
            );
        }
    }

    /// A text that the model is shown with every question.
    fn wording(&mut self, written: &ast::Expr, probe: &ast::Probe) -> Option<Expr> {
        let is_parameter = |piece: &&ast::Expr| match &piece.kind {
            ExprKind::Name(name) => probe.signature.fields.iter().any(|field| field.name.text == name.text),
            _ => false,
        };
        if let ExprKind::Format(pieces) = &written.kind
            && let Some(parameter) = pieces.iter().find(is_parameter)
        {
            let help = "leave it out: the model is shown each argument after the question, under its parameter's name";
            return self.mismatch(parameter.span, "a probe's wording cannot hold its parameters", help);
        }
        self.constant(written, &Type::Text, &"a probe's wording")
    }

    /// An example's arguments: a text for one parameter, or a list with a value for each.
    fn like(&mut self, written: &ast::Expr, probe: &ast::Probe) -> Option<Vec<Expr>> {
        let (name, parameters) = (&probe.signature.name.text, probe.signature.fields.len());
        let args = match &written.kind {
            ExprKind::List(args) if parameters > 1 => args,
            _ => std::slice::from_ref(written),
        };
        if args.len() != parameters {
            let (wanted, given) = (counted(parameters, "parameter"), counted(args.len(), "value"));
            let help = "an example has a value for each parameter, as in `like [[\"first\", \"second\"]]`";
            return self.mismatch(written.span, format!("`{name}` has {wanted}, but this example gives {given}"), help);
        }
        let constant = |arg| {
            let value = self.expr(arg, None)?;
            self.require_constant(value, &"an example", Code::TypeMismatch)
        };
        args.iter().map(constant).collect()
    }
}
