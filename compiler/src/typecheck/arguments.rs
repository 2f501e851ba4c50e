//! Matches the arguments of `raise`, `do`, `decide` and `send` with their fields.

use super::Checker;
use crate::diagnostic::{Code, quoted_list};
use crate::typed::{Arguments, Expr, Signature};
use afsmc_grammar::CURSOR;
use afsmc_grammar::ast::{Call, ExprKind, Span};
use afsmc_runtime::counted;

impl Checker<'_, '_> {
    /// An argument for every field without a default. Without a signature, it only looks for mistakes in them.
    pub(super) fn arguments(&mut self, call: &Call, signature: Option<Signature>) -> Option<Arguments> {
        let given = self.given_arguments(call, signature.clone())?;
        let fields = signature?.fields;
        let missing = fields.iter().zip(&given.values).filter(|(field, arg)| arg.is_none() && !field.has_default);
        let missing = missing.map(|(field, _)| field.name.text.as_str());
        if let Some(first) = missing.clone().next() {
            let message = format!("`{}` needs a value for {}", call.name.text, quoted_list(missing));
            return self.mismatch(call.span, message, format!("add it by position, or as `{first}: ..`"));
        }
        Some(given)
    }

    /// The arguments that the call has.
    pub(super) fn given_arguments(&mut self, call: &Call, signature: Option<Signature>) -> Option<Arguments> {
        let Some(signature) = signature else {
            self.look_for_cursor(call);
            for (_, arg) in
                call.args.iter().filter(|(_, arg)| !matches!(arg.kind, ExprKind::Name(_) | ExprKind::List(_)))
            {
                self.expr(arg, None);
            }
            return None;
        };
        let mut given: Vec<Option<(Span, Option<Expr>)>> = signature.fields.iter().map(|_| None).collect();
        let mut is_whole = true;
        for (position, (label, arg)) in call.args.iter().enumerate() {
            if let (Some(mentions), None, ExprKind::Name(name)) = (&mut self.mentions, label, &arg.kind)
                && name.text.ends_with(CURSOR)
            {
                mentions.labels = signature.fields.iter().map(|field| field.name.span).collect();
            }
            let span = label.as_ref().map_or(arg.span, |label| label.span);
            let Some(position) = self.field_for(call, &signature, position) else {
                is_whole = false;
                continue;
            };
            let (field, name) = (&signature.fields[position], &signature.fields[position].name.text);
            if let Some((first, _)) = given[position] {
                let finding =
                    self.report(Code::DuplicateName, span, format!("`{name}` is given twice"), "remove one of them");
                finding.related(first, "the other is here");
            }
            let value =
                field.ty().and_then(|ty| self.expect(arg, ty, &format_args!("`{}.{name}`", signature.name.text)));
            is_whole &= value.is_some();
            given[position] = Some((span, value));
        }
        is_whole.then(|| Arguments { span: call.span, values: given.into_iter().map(|arg| arg?.1).collect() })
    }

    /// The position of the field that a call's argument is for.
    fn field_for(&mut self, call: &Call, Signature { name, fields, .. }: &Signature, argument: usize) -> Option<usize> {
        let names = fields.iter().map(|field| &field.name);
        match &call.args[argument] {
            (Some(label), _) => self.member((&name.text, "field"), label, names),
            (None, _) if argument < fields.len() => Some(argument),
            (None, extra) if argument == fields.len() => {
                let message =
                    format!("`{}` takes {}, not {}", name.text, counted(argument, "argument"), call.args.len());
                self.mismatch(
                    extra.span,
                    message,
                    format!("its fields are: {}", quoted_list(names.map(|name| name.text.as_str()))),
                )
            }
            (None, _) => None,
        }
    }

    /// Finds the cursor among the arguments of a call that is too unfinished to be checked.
    pub(super) fn look_for_cursor(&mut self, call: &Call) {
        for (_, argument) in &call.args {
            if self.mentions.is_some() && self.input.sources.text(argument.span).contains(CURSOR) {
                self.expr(argument, None);
            }
        }
    }
}
