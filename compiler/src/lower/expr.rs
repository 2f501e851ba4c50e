//! Lowers expressions: literals, names and the forms that are not operators.

use super::Lowering;
use super::mentions::Sought;
use super::scope::{Place, Reads};
use crate::Code;
use crate::diagnostic::quoted_list;
use afsmc_grammar::ast::{self, ExprKind, Name, Span};
use afsmc_runtime::table::{Expr, Extent, Typed};
use afsmc_runtime::{Binary, EnumId, ExprId, Id, Type, Value, duration};

impl Lowering<'_> {
    /// Lowers an expression. The hint says only how to read `[]` and a value that two enums share.
    pub(super) fn expr(&mut self, expr: &ast::Expr, hint: Option<&Type>) -> Option<ExprId> {
        self.deeper(expr.span, |lowering| lowering.expr_here(expr, hint))
    }

    pub(super) fn deeper<T>(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == Extent::MAX_DEPTH {
            return self.too_large(span);
        }
        self.depth += 1;
        let lowered = lower(self);
        self.depth -= 1;
        lowered
    }

    fn expr_here(&mut self, expr: &ast::Expr, hint: Option<&Type>) -> Option<ExprId> {
        let span = expr.span;
        let (lowered, ty) = match &expr.kind {
            ExprKind::Error => return None,
            ExprKind::Bool(truth) => (Expr::Const((*truth).into()), Type::Bool),
            ExprKind::Whole(number) => return self.literal((*number).into(), Type::INT, span),
            ExprKind::Float(number) => (Expr::Const((*number).into()), Type::Float),
            ExprKind::Duration(written) => (Expr::Const(self.duration(written, span)?), Type::Duration),
            ExprKind::Text(text) => (Expr::Const(text.as_str().into()), Type::Text),
            ExprKind::Format(pieces) => {
                let pieces: Vec<_> = pieces.iter().map(|piece| self.expr(piece, None)).collect();
                (Expr::Format(pieces.into_iter().collect::<Option<_>>()?), Type::Text)
            }
            ExprKind::List(items) => self.list(items, hint, span)?,
            ExprKind::Name(name) => return self.name(name, hint),
            ExprKind::Path(owner, member) => self.path(owner, member, span)?,
            ExprKind::In(state) => (Expr::In(self.state_or_machine(state)?), Type::Bool),
            ExprKind::Was(state) => {
                (Expr::Was(self.require_step(span, "`was`").and(self.state_or_machine(state))?), Type::Bool)
            }
            ExprKind::Got(event) => (Expr::Got(self.require_step(span, "`got`").and(self.event(event))?), Type::Bool),
            ExprKind::Not(operand) => (Expr::Not(self.condition(operand)?), Type::Bool),
            ExprKind::Negate(operand) => self.negate(operand)?,
            ExprKind::Binary(operator, left, right) => return self.binary(*operator, left, right, hint, span),
            ExprKind::If(condition, then, otherwise) => {
                let (condition, mut branches) = (self.condition(condition), self.alike(&[then, otherwise], hint)?);
                let ty = self.unify(&mut branches, "the values of an `if`")?;
                (Expr::If(condition?, branches[0], branches[1]), ty)
            }
            ExprKind::Index(list, index) => self.index(list, index)?,
            ExprKind::Slice(whole, from, to) => self.slice(whole, from.as_deref(), to.as_deref(), hint)?,
            ExprKind::Call(call) => self.function(call, hint)?,
        };
        self.push(lowered, ty, span)
    }

    pub(super) fn push(&mut self, expr: Expr, ty: Type, span: Span) -> Option<ExprId> {
        let Some(extent) = Extent::around(expr.operands().map(|operand| self.traits[operand].0)) else {
            return self.too_large(span);
        };
        let reads = expr.operands().fold(Reads::by(&expr), |reads, operand| reads | self.traits[operand].1);
        self.traits.push((extent, reads));
        self.places.exprs.push(span);
        Some(self.parts.exprs.push(Typed { expr, ty }))
    }

    fn too_large<T>(&mut self, span: Span) -> Option<T> {
        let (depth, operations) = (Extent::MAX_DEPTH, Extent::MAX_OPERATIONS);
        let message =
            format!("with its `let`s written out, this passes the limit of {depth} levels or {operations} operations");
        if self.diagnostics.last().is_none_or(|last| last.message != message) {
            self.report(
                Code::Limit,
                span,
                message,
                "keep a part of it in a `var`, or in a `let` inside the block, so that it is worked out once",
            );
        }
        None
    }

    /// A constant. A whole number gets the range of just itself.
    pub(super) fn literal(&mut self, value: Value, ty: Type, span: Span) -> Option<ExprId> {
        let ty = match (ty, &value) {
            (Type::Whole(..), &Value::Whole(number)) => Type::Whole(number, number),
            (ty, _) => ty,
        };
        self.push(Expr::Const(value), ty, span)
    }

    fn duration(&mut self, written: &str, span: Span) -> Option<Value> {
        let failure = |error: duration::DurationError| {
            self.report(Code::Syntax, span, format!("`{written}` is not a number or a duration"), error.to_string());
        };
        duration::parse(written).map(Value::from).map_err(failure).ok()
    }

    fn list(&mut self, items: &[ast::Expr], hint: Option<&Type>, span: Span) -> Option<(Expr, Type)> {
        let item_hint = if let Some(Type::List(item)) = hint { Some(&**item) } else { None };
        let mut items = self.alike(&items.iter().collect::<Vec<_>>(), item_hint)?;
        for item in &mut items {
            if item_hint == Some(&Type::Float) && matches!(self.type_of(*item), Type::Whole(..)) {
                *item = self.as_float(*item)?;
            }
        }
        let item_ty = match (items.is_empty(), item_hint) {
            (false, _) => self.unify(&mut items, "a list's items")?,
            (true, Some(ty)) => ty.clone(),
            (true, None) => {
                return self.mismatch(
                    span,
                    "nothing says what this empty list holds",
                    "write its type, as in `var names: list<text> = []`",
                );
            }
        };
        Some((Expr::List(items), self.list_of(item_ty, span)?))
    }

    fn name(&mut self, name: &Name, hint: Option<&Type>) -> Option<ExprId> {
        let text = name.text.as_str();
        self.mention_operand(name, hint);
        if let Some(local) = self.scope.locals.iter_mut().rfind(|local| local.name.text == text) {
            local.is_used = true;
            let (declared, meaning) = (local.name.span, local.meaning.clone());
            self.mention(name, Sought::Declared(declared));
            let (id, ty) = meaning?;
            return self.push(Expr::Local(id), ty, name.span);
        }
        let reading =
            [("confidence", Expr::Confidence), ("entropy", Expr::Entropy)].into_iter().find(|(word, _)| *word == text);
        if let Some((_, reading)) = reading.clone().filter(|_| self.scope.place == Place::Arm) {
            return self.push(reading, Type::Float, name.span);
        }
        let owners = self.names.variants.get(text).cloned().unwrap_or_default();
        let hinted = owners.iter().copied().find(|&(id, _)| hint == Some(&Type::Enum(id)));
        if let Some(entry) = self.names.values.peek(text)
            && (hinted.is_none() || self.is_declared_as(entry, hint))
        {
            self.mention(name, Sought::Value);
            self.names.values.find(text);
            return self.read_value(entry, name);
        }
        let (expr, ty) = match (hinted, &owners[..]) {
            (Some(variant), _) | (None, &[variant]) => {
                self.mention(name, Sought::Variant(variant.0));
                self.variant(variant)
            }
            (None, []) if text == "now" => (Expr::Now, Type::Duration),
            (None, []) => return self.unknown_value(name, hint, reading.is_some()),
            (None, [(first, _), ..]) => {
                let enums = quoted_list(owners.iter().map(|&(id, _)| self.parts.enums[id].name.as_str()));
                let help = format!("say which, as in `{}.{text}`", self.parts.enums[*first].name);
                return self.mismatch(name.span, format!("`{text}` is a value of {enums}"), help);
            }
        };
        self.push(expr, ty, name.span)
    }

    fn unknown_value(&mut self, name: &Name, hint: Option<&Type>, is_reading: bool) -> Option<ExprId> {
        if is_reading {
            let help = "read it in the guard or the block of an arm, and store it in a `var` if you need it later";
            self.report(
                Code::UnknownName,
                name.span,
                format!("`{}` can be read only in an arm of a `decide`", name.text),
                help,
            );
            return None;
        }
        let has_field = |event: &&afsmc_runtime::EventId| {
            self.parts.events[**event].signature.fields.iter().any(|field| field.name == name.text)
        };
        if let Some(&event) = self.scope.handled.iter().find(has_field) {
            let help = format!("did you mean `{}.{}`?", self.event_name(event), name.text);
            self.report(Code::UnknownName, name.span, format!("there is no value `{}`", name.text), help);
            return None;
        }
        if let Some(&Type::Enum(id)) = hint
            && afsmc_grammar::closest(&name.text, self.names.values.names()).is_none()
            && !self.loaded.lacks_a_file
        {
            let declared = self.parts.enums[id].clone();
            return self.unknown_member(&declared.name, "value", name, &declared.variants);
        }
        self.unknown("value", name, &format!("var {} = ..", name.text), |names| {
            names
                .values
                .names()
                .chain(names.variants.keys().map(String::as_str))
                .chain(["now", "true", "false"])
                .collect()
        })
    }

    fn variant(&mut self, (id, position): (EnumId, usize)) -> (Expr, Type) {
        self.names.enums.find(&self.parts.enums[id].name);
        (Expr::Const(Value::Whole(position as i64)), Type::Enum(id))
    }

    fn path(&mut self, owner: &Name, member: &Name, span: Span) -> Option<(Expr, Type)> {
        if let Some(id) = self.names.enums.find(&owner.text) {
            let variants = &self.parts.enums[id].variants;
            let position = variants.iter().position(|variant| *variant == member.text);
            if position.is_some() || self.names.events.peek(&owner.text).is_none() {
                self.mention(owner, Sought::Type);
                self.mention(member, Sought::Variant(id));
                return match position {
                    Some(position) => Some(self.variant((id, position))),
                    None => self.unknown_member(&owner.text, "value", member, &self.parts.enums[id].variants.clone()),
                };
            }
        }
        self.mention(owner, Sought::Event);
        self.mention(member, Sought::Field(owner.span));
        let Some(event) = self.names.events.peek(&owner.text) else {
            let declaration = format!("event {}({}: ..)", owner.text, member.text);
            return self.unknown("event or enum", owner, &declaration, |names| {
                names.events.names().chain(names.enums.names()).collect()
            });
        };
        if event.index() >= self.finished_events {
            return self.mismatch(
                span,
                "an event's field is not constant",
                "a type or a default may use only literals and `param`s",
            );
        }
        let fields = &self.parts.events[event].signature.fields;
        let Some(position) = fields.iter().position(|field| field.name == member.text) else {
            let names: Vec<String> = fields.iter().map(|field| field.name.clone()).collect();
            return self.unknown_member(&owner.text, "field", member, &names);
        };
        (!self.is_broken(&owner.text, &member.text)).then_some(())?;
        Some((Expr::Field(event, position as u32), self.require_field(event, position as u32, span)?))
    }

    pub(super) fn is_broken(&self, owner: &str, field: &str) -> bool {
        !self.names.broken_fields.is_empty() && self.names.broken_fields.contains(&(owner.into(), field.into()))
    }

    fn index(&mut self, list: &ast::Expr, index: &ast::Expr) -> Option<(Expr, Type)> {
        let (lowered, index) = (self.expr(list, None), self.stored(index, &Type::INT, "an index"));
        let Type::List(item) = self.type_of(lowered?) else {
            let message = format!("only a list has items, but this is {}", self.describe(self.type_of(lowered?)));
            return self.mismatch(list.span, message, "for a part of a text, write a slice such as `t[0..1]`");
        };
        Some((Expr::Binary(Binary::Index, lowered?, index?), (**item).clone()))
    }

    fn slice(
        &mut self,
        whole: &ast::Expr,
        from: Option<&ast::Expr>,
        to: Option<&ast::Expr>,
        hint: Option<&Type>,
    ) -> Option<(Expr, Type)> {
        let lowered = self.expr(whole, hint);
        let [from, to] = [from, to]
            .map(|bound| bound.map_or(Some(None), |bound| self.stored(bound, &Type::INT, "a slice's bound").map(Some)));
        let ty = self.sequence_type(lowered?, "a slice")?;
        Some((Expr::Slice(lowered?, from?, to?), ty))
    }

    /// The type of a value that must be a list or a text.
    pub(super) fn sequence_type(&mut self, value: ExprId, what: &str) -> Option<Type> {
        match self.type_of(value) {
            ty @ (Type::List(_) | Type::Text) => Some(ty.clone()),
            ty => self.mismatch(
                self.places.exprs[value],
                format!("{what} needs a list or a text, but this is {}", self.describe(ty)),
                "give it a list or a text",
            ),
        }
    }
}
