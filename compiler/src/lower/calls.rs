//! Matches the arguments of `raise`, `do`, `decide` and `send` with their fields.

use super::Lowering;
use crate::diagnostic::quoted_list;
use crate::{Code, counted};
use afsmc_grammar::ast::{Call, ExprKind, Span};
use afsmc_runtime::ExprId;
use afsmc_runtime::table::Signature;

impl Lowering<'_> {
    /// An argument for every field, defaults included. Without a signature, it only looks for mistakes in them.
    pub(super) fn arguments(&mut self, call: &Call, signature: Option<Signature>) -> Option<Vec<ExprId>> {
        let given = self.given_arguments(call, signature.as_ref())?;
        let fields = signature?.fields;
        let missing: Vec<&str> = fields
            .iter()
            .zip(&given)
            .filter(|(field, arg)| arg.is_none() && field.default.is_none())
            .map(|(field, _)| field.name.as_str())
            .collect();
        if let Some(first) = missing.first() {
            let message = format!("`{}` needs a value for {}", call.name.text, quoted_list(missing.iter().copied()));
            return self.mismatch(call.span, message, format!("add it by position, or as `{first}: ..`"));
        }
        let args = fields
            .iter()
            .zip(given)
            .map(|(field, arg)| arg.or_else(|| self.literal(field.default.clone()?, field.ty.clone(), call.span)));
        args.collect()
    }

    /// For each field, its argument if the call has one.
    pub(super) fn given_arguments(
        &mut self,
        call: &Call,
        signature: Option<&Signature>,
    ) -> Option<Vec<Option<ExprId>>> {
        self.mention_labels(call);
        let Some(signature) = signature else {
            self.mention_operands(call);
            for (_, arg) in &call.args {
                if !matches!(arg.kind, ExprKind::Name(_) | ExprKind::List(_)) {
                    self.expr(arg, None);
                }
            }
            return None;
        };
        let mut given: Vec<Option<(Span, Option<ExprId>)>> = vec![None; signature.fields.len()];
        let mut is_whole = true;
        for (position, (name, arg)) in call.args.iter().enumerate() {
            let span = name.as_ref().map_or(arg.span, |name| name.span);
            let Some(position) = self.field_for(call, signature, position) else {
                is_whole = false;
                continue;
            };
            let field = &signature.fields[position];
            if let Some((first, _)) = given[position] {
                self.report(
                    Code::DuplicateName,
                    span,
                    format!("`{}` is given twice", field.name),
                    "remove one of them",
                )
                .related(first, "the other is here");
            }
            let is_broken = self.is_broken(&signature.name, &field.name);
            let value = if is_broken {
                None
            } else {
                self.stored(arg, &field.ty, &format!("`{}.{}`", signature.name, field.name))
            };
            is_whole &= value.is_some();
            given[position] = Some((span, value));
        }
        is_whole.then(|| given.into_iter().map(|arg| arg?.1).collect())
    }

    /// The position of the field that a call's argument is for.
    fn field_for(&mut self, call: &Call, signature: &Signature, argument: usize) -> Option<usize> {
        let names = || signature.fields.iter().map(|field| field.name.clone()).collect::<Vec<_>>();
        match &call.args[argument] {
            (Some(name), _) => {
                let position = signature.fields.iter().position(|field| field.name == name.text);
                position.or_else(|| self.unknown_member(&signature.name, "field", name, &names()))
            }
            (None, _) if argument < signature.fields.len() => Some(argument),
            (None, extra) if argument == signature.fields.len() => {
                let message =
                    format!("`{}` takes {}, not {}", signature.name, counted(argument, "argument"), call.args.len());
                self.mismatch(
                    extra.span,
                    message,
                    format!("its fields are: {}", quoted_list(names().iter().map(String::as_str))),
                )
            }
            (None, _) => None,
        }
    }
}
