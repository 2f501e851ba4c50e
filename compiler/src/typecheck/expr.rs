//! Literals, names, and the forms that are not operators.

use super::Checker;
use super::builtins::BUILTINS;
use super::coerce::whole_as_float;
use super::lookup::Usage;
use super::scope::Context;
use crate::diagnostic::{Code, Report, quoted_list};
use crate::resolve::{Candidate, Namespace};
use crate::typed::{Expr, ExprKind, Message, Operation, Reads, StateName, StateQuery};
use afsmc_grammar::ast::{self, Name, Span};
use afsmc_runtime::table::{self, Extent};
use afsmc_runtime::{Binary, EnumId, Type, duration};

impl Checker<'_, '_> {
    /// Checks an expression. The hint says only how to read `[]` and a value that two enums share.
    pub(super) fn expr(&mut self, expr: &ast::Expr, hint: Option<&Type>) -> Option<Expr> {
        self.deeper(expr.span, |checker| checker.infer(expr, hint))
    }

    pub(super) fn deeper<T>(&mut self, span: Span, check: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == Extent::MAX_DEPTH {
            return self.diagnostics.too_large(span);
        }
        self.depth += 1;
        let checked = check(self);
        self.depth -= 1;
        checked
    }

    fn infer(&mut self, expr: &ast::Expr, hint: Option<&Type>) -> Option<Expr> {
        use ast::ExprKind as Written;
        let span = expr.span;
        let (operation, operands, ty) = match &expr.kind {
            Written::Error => return None,
            Written::Bool(truth) => return Some(Expr::literal(*truth, Type::Bool, span)),
            Written::Whole(number) => return Some(Expr::literal(*number, Type::INT, span)),
            Written::Float(number) => return Some(Expr::literal(*number, Type::Float, span)),
            Written::Duration(written) => return self.duration(written, span),
            Written::Text(text) => return Some(Expr::literal(text.as_str(), Type::Text, span)),
            Written::Name(name) => return self.name(name, hint),
            Written::Member(owner, member) => return self.member_of(owner, member, span),
            Written::Quantifier(quantifier) => return self.quantifier(quantifier, span),
            Written::In(state) => return self.state_query(StateQuery::In, state, span),
            Written::Was(state) => {
                return self.require_step(Reads::STEP, span, &"`was`").and(self.state_query(
                    StateQuery::Was,
                    state,
                    span,
                ));
            }
            Written::Got(event) => {
                let event = self.require_step(Reads::STEP, span, &"`got`").and(self.event(event, Usage::Counts))?;
                return Some(Expr::leaf(table::Expr::Got(event), Type::Bool, span));
            }
            Written::Did(op) => {
                let op = self.require_step(Reads::OPS, span, &"`did`").and(self.op(op, Usage::DoesNotCount))?;
                return Some(Expr::leaf(table::Expr::Did(op), Type::Bool, span));
            }
            Written::Binary(operator, left, right) => return self.binary(*operator, left, right, hint, span),
            Written::Call(call) => return self.call(call, hint).map(|call| Expr { span, ..call }),
            Written::Format(pieces) => {
                let pieces: Vec<_> = pieces.iter().map(|piece| self.expr(piece, None)).collect();
                (Operation::Format, pieces.into_iter().collect::<Option<_>>()?, Type::Text)
            }
            Written::List(items) => self.list(items, hint, span)?,
            Written::Not(operand) => (Operation::Not, vec![self.condition(operand)?], Type::Bool),
            Written::Negate(operand) => self.signed(Operation::Negate, operand, "`-`")?,
            Written::If(condition, then, otherwise) => {
                let (condition, branches) = (self.condition(condition), self.alike(&[then, otherwise], hint)?);
                let (mut operands, ty) = self.unify(branches, &"the values of an `if`")?;
                operands.insert(0, condition?);
                (Operation::If, operands, ty)
            }
            Written::Index(list, index) => self.index(list, index)?,
            Written::Slice(whole, from, to) => self.slice(whole, from.as_deref(), to.as_deref(), hint)?,
        };
        Some(Expr::apply(operation, operands, ty, span))
    }

    fn duration(&mut self, written: &str, span: Span) -> Option<Expr> {
        match duration::parse(written) {
            Ok(micros) => Some(Expr::literal(micros, Type::Duration, span)),
            Err(error) => self.diagnostics.fail(
                Code::Syntax,
                span,
                format!("`{written}` is not a number or a duration"),
                error.to_string(),
            ),
        }
    }

    pub(super) fn state_query(&mut self, query: StateQuery, state: &ast::Expr, span: Span) -> Option<Expr> {
        let (ty, reads) = match query {
            StateQuery::In => (Type::Bool, Reads::RUN),
            StateQuery::Was => (Type::Bool, Reads::STEP),
            StateQuery::Active => (Type::Text, Reads::RUN),
        };
        let state = self.queried_state(state)?;
        let reads = if let StateName::Path(path) = &state.name {
            reads | Reads::of(path.iter().flat_map(|own| &own.index))
        } else {
            reads
        };
        Some(Expr { kind: ExprKind::State(query, state), ty, span, reads })
    }

    fn list(&mut self, items: &[ast::Expr], hint: Option<&Type>, span: Span) -> Option<(Operation, Vec<Expr>, Type)> {
        let item_hint = hint.and_then(Type::item);
        let mut items = self.alike(&items.iter().collect::<Vec<_>>(), item_hint)?;
        if item_hint == Some(&Type::Float) {
            items = items.into_iter().map(whole_as_float).collect();
        }
        let (items, item_ty) = match (items.is_empty(), item_hint) {
            (false, _) => self.unify(items, &"a list's items")?,
            (true, Some(ty)) => (items, ty.clone()),
            (true, None) => {
                let help = "write its type, as in `var names: list<text> = []`";
                return self.mismatch(span, "nothing says what this empty list holds", help);
            }
        };
        Some((Operation::List, items, self.list_of(item_ty, span)?))
    }

    fn name(&mut self, name: &Name, hint: Option<&Type>) -> Option<Expr> {
        let (text, span, names) = (name.text.as_str(), name.span, self.names);
        self.offer(name, |checker| checker.operands(hint));
        if let Some(local) = self.scope.locals.iter_mut().rfind(|local| local.name.text == text) {
            local.is_used = true;
            let (declared, ty, reads) = (local.name.span, local.ty.clone(), local.reads);
            self.mention(name, declared);
            return Some(Expr { kind: ExprKind::Local(declared), ty: ty?, span, reads });
        }
        match text {
            "confidence" if self.scope.context == Context::Arm => {
                return Some(Expr::leaf(table::Expr::Confidence, Type::Float, span));
            }
            "entropy" if self.scope.context == Context::Arm => {
                return Some(Expr::leaf(table::Expr::Entropy, Type::Float, span));
            }
            _ => {}
        }
        let variants = names.variants.get(text).map_or(&[][..], Vec::as_slice);
        let hinted = variants.iter().find(|variant| hint == Some(&Type::Enum(variant.owner)));
        if let Some(entry) = self.value_named(text)
            && (hinted.is_none() || self.is_declared_as(entry.id, name, hint))
        {
            entry.is_used.set(true);
            self.mention(name, entry.span);
            return self.read_value(entry.id, name);
        }
        match (hinted, variants) {
            (Some(variant), _) | (None, [variant]) => {
                self.mention(name, variant.span);
                Some(self.variant(variant.owner, variant.position, span))
            }
            (None, []) if text == "now" => Some(Expr::leaf(table::Expr::Now, Type::Duration, span)),
            (None, []) => self.unknown_value(name, hint),
            (None, [first, ..]) => {
                let enums = quoted_list(variants.iter().map(|variant| self.machine.enums[variant.owner].name.as_str()));
                let help = format!("say which, as in `{}.{text}`", self.machine.enums[first.owner].name);
                self.mismatch(span, format!("`{text}` is a value of {enums}"), help)
            }
        }
    }

    /// What could begin an operand here, the likeliest first.
    fn operands(&self, hint: Option<&Type>) -> Vec<Candidate> {
        let (scope, enums) = (&self.scope, &self.input.declarations.enums);
        let variants = |id: EnumId| enums[id].variants.iter().map(|variant| variant.span);
        let (mut spans, further): (Vec<Span>, Vec<Span>) = match hint {
            Some(&Type::Enum(id)) => (variants(id).collect(), Vec::new()),
            _ => (Vec::new(), enums.ids().flat_map(variants).collect()),
        };
        spans.extend(scope.locals.iter().rev().map(|local| local.name.span));
        let is_known = |message| scope.known.iter().any(|&(known, _)| known == message);
        spans.extend(self.names.ops.spans(|id| is_known(Message::Op(id))));
        // A `let` may read the fields of any event.
        let is_readable =
            |id| scope.handled.contains(&id) || is_known(Message::Event(id)) || scope.context == Context::Let;
        spans.extend(
            self.names.events.spans(|id| is_readable(id) && !self.machine.events[id].signature.fields.is_empty()),
        );
        spans.extend(self.values().flat_map(|values| values.spans(|_| true)).chain(further));
        spans.extend(self.own().states.spans(|key| self.input.declarations.states[key].instance.is_some()));
        spans.extend(self.names.enums.spans(|_| true).into_iter().chain(self.names.records.spans(|_| true)));
        let own: &[_] = match scope.context {
            _ if scope.locals.iter().any(|local| local.name.span.start == local.name.span.end) => {
                &[("reason", "reason: text")]
            }
            Context::Ordinary => &[],
            Context::Arm => &[("confidence", "confidence: float"), ("entropy", "entropy: float")],
            Context::Step | Context::Let => &[("was", "was STATE"), ("got", "got EVENT"), ("did", "did OP")],
            Context::Expect => &[("did", "did OP")],
        };
        let anywhere = [("in", "in STATE"), ("not", ""), ("true", ""), ("false", ""), ("now", "now: duration")];
        let words = own.iter().chain(&anywhere).chain(BUILTINS).map(|&(word, form)| Candidate::Word(word, form));
        spans.into_iter().map(Candidate::from).chain(words).collect()
    }

    fn unknown_value(&mut self, name: &Name, hint: Option<&Type>) -> Option<Expr> {
        let (text, names) = (name.text.as_str(), self.names);
        if ["confidence", "entropy"].contains(&text) {
            let help = "read it in the guard or the block of an arm, and store it in a `var` if you need it later";
            let message = format!("`{text}` can be read only in an arm of a `decide`");
            return self.diagnostics.fail(Code::UnknownName, name.span, message, help);
        }
        let mut handled = self.scope.handled.iter().map(|&event| &self.machine.events[event].signature);
        if let Some(event) = handled.find(|event| event.fields.iter().any(|field| field.name.text == text)) {
            let help = format!("did you mean `{}.{text}`?", event.name.text);
            return self.diagnostics.fail(Code::UnknownName, name.span, format!("there is no value `{text}`"), help);
        }
        if let Some(&Type::Enum(id)) = hint
            && afsmc_grammar::closest(text, self.values().flat_map(Namespace::names)).is_none()
            && !self.input.loaded.lacks_a_file
        {
            let declared = self.machine.enums[id].clone();
            return self.unknown_member(&declared.name, "value", name, declared.variants.iter().map(String::as_str));
        }
        let candidates = self
            .values()
            .flat_map(Namespace::names)
            .chain(names.variants.keys().copied())
            .chain(["now", "true", "false"]);
        self.unknown("value", name, &format!("var {text} = .."), candidates)
    }

    fn variant(&mut self, id: EnumId, position: usize, span: Span) -> Expr {
        self.names.enums.mark_used(&self.machine.enums[id].name);
        Expr::literal(position as i64, Type::Enum(id), span)
    }

    /// `Enum.VALUE`, `event.field` or `op.field`.
    pub(super) fn path(&mut self, owner: &Name, member: &Name, span: Span) -> Option<Expr> {
        let names = self.names;
        let event = names.events.get(&owner.text).map(|entry| (Message::Event(entry.id), entry.span));
        let op = names.ops.get(&owner.text).map(|entry| (Message::Op(entry.id), entry.span));
        // An event and an op may share a name.
        let nearest = self
            .scope
            .known
            .iter()
            .rev()
            .find_map(|&(known, _)| event.into_iter().chain(op).find(|&(own, _)| own == known));
        let event = nearest.or(event).or(op);
        if let Some(entry) = names.enums.get(&owner.text) {
            entry.is_used.set(true);
            let variant =
                names.variants.get(member.text.as_str()).and_then(|all| all.iter().find(|own| own.owner == entry.id));
            if let Some(variant) = variant {
                self.mention(owner, entry.span);
                self.mention(member, variant.span);
                return Some(self.variant(entry.id, variant.position, span));
            } else if event.is_none() {
                self.mention(owner, entry.span);
                self.offer(member, |checker| {
                    checker.input.declarations.enums[entry.id].variants.iter().map(|own| own.span).collect()
                });
                let variants = self.machine.enums[entry.id].variants.clone();
                return self.unknown_member(&owner.text, "value", member, variants.iter().map(String::as_str));
            }
        }
        let Some((message, declared)) = event else {
            let declaration = format!("event {}({}: ..)", owner.text, member.text);
            let has_records = !self.machine.records.is_empty();
            let values = self.values().flat_map(Namespace::names).filter(|_| has_records);
            let candidates =
                names.events.names().chain(names.enums.names()).chain(self.own().instances.keys().copied());
            let kind = if has_records { "value" } else { "event or enum" };
            return self.unknown(kind, owner, &declaration, candidates.chain(values));
        };
        self.mention(owner, declared);
        let fields = self.machine.signature(message).fields.clone();
        let position = self.member((&owner.text, "field"), member, fields.iter().map(|field| &field.name))? as u32;
        let field = match message {
            Message::Event(event) => table::Expr::Field(event, position),
            Message::Op(op) => table::Expr::OpField(op, position),
        };
        Some(Expr::leaf(field, self.require_field(message, position, span)?, span))
    }

    fn index(&mut self, list: &ast::Expr, index: &ast::Expr) -> Option<(Operation, Vec<Expr>, Type)> {
        let (list, index) = (self.expr(list, None), self.expect(index, &Type::INT, &"an index"));
        let list = list?;
        let Some(item) = list.ty.item().cloned() else {
            let message = format!("only a list has items, but this is {}", self.describe(&list.ty));
            return self.mismatch(list.span, message, "for a part of a text, write a slice such as `t[0..1]`");
        };
        Some((Operation::Binary(Binary::Index), vec![list, index?], item))
    }

    fn slice(
        &mut self,
        whole: &ast::Expr,
        from: Option<&ast::Expr>,
        to: Option<&ast::Expr>,
        hint: Option<&Type>,
    ) -> Option<(Operation, Vec<Expr>, Type)> {
        let whole = self.expr(whole, hint);
        let bounds: Vec<_> =
            from.into_iter().chain(to).map(|bound| self.expect(bound, &Type::INT, &"a slice's bound")).collect();
        let ty = self.sequence_type(whole.as_ref()?, "a slice")?;
        let operands = [whole].into_iter().chain(bounds).collect::<Option<_>>()?;
        Some((Operation::Slice { has_start: from.is_some(), has_end: to.is_some() }, operands, ty))
    }

    /// The type of a value that must be a list or a text.
    pub(super) fn sequence_type(&mut self, value: &Expr, what: &str) -> Option<Type> {
        if !matches!(value.ty, Type::List(_) | Type::Text) {
            let message = format!("{what} needs a list or a text, but this is {}", self.describe(&value.ty));
            return self.mismatch(value.span, message, "give it a list or a text");
        }
        Some(value.ty.clone())
    }
}
