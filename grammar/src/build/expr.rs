//! Builds expressions, and applies the precedence of their operators.

use super::{Builder, Node};
use crate::ast::{Call, Expr, ExprKind, Operator, Span};
use crate::parser::Rule;
use crate::{MAX_OPERATORS, SyntaxError};

type Tokens<'a> = std::iter::Peekable<super::tree::Children<'a>>;

impl<'a> Builder<'a> {
    /// The first expression among a node's children.
    pub(super) fn expr_in(&mut self, node: Node<'a>) -> Expr {
        match node.child(Rule::expr) {
            Some(expr) => self.expr(expr),
            None => Expr { span: self.span(node), kind: ExprKind::Error },
        }
    }

    pub(super) fn exprs_in(&mut self, node: Node<'a>) -> Vec<Expr> {
        node.all(Rule::expr).map(|expr| self.expr(expr)).collect()
    }

    /// The one expression of a text.
    pub(crate) fn lone_expr(&mut self, node: Node<'a>) -> Option<Expr> {
        node.child(Rule::expr).map(|expr| self.expr(expr))
    }

    pub(super) fn expr(&mut self, node: Node<'a>) -> Expr {
        let tokens = node.children();
        let operators = tokens.clone().count().div_ceil(2).max(tokens.clone().filter(is_operator).count());
        self.deeper(node, operators, |builder| builder.climb(&mut tokens.peekable(), 0))
    }

    /// Builds an expression that may add so many levels to the tree, unless that is too many.
    fn deeper(&mut self, node: Node<'a>, levels: usize, build: impl FnOnce(&mut Self) -> Expr) -> Expr {
        if self.operators + levels > MAX_OPERATORS {
            let span = self.span(node);
            let message = format!("this expression is too deep: the limit is {MAX_OPERATORS} operators and brackets");
            let help = "split it up with `let`, or use `x in [a, b, c]` for many alternatives".into();
            if !self.errors.last().is_some_and(|last| last.message == message && self.operators > 0) {
                self.errors.push(SyntaxError { span, message, help, is_limit: true });
            }
            self.skipped.push(span);
            return Expr { span, kind: ExprKind::Error };
        }
        self.operators += levels;
        let built = build(self);
        self.operators -= levels;
        built
    }

    /// Reads an operand, and every operator after it that binds at least this tightly.
    fn climb(&mut self, tokens: &mut Tokens<'a>, loosest: u8) -> Expr {
        let mut left = self.operand(tokens);
        let mut has_compared = false;
        while let Some(operator) = tokens.peek().and_then(operator_of).filter(|operator| operator.binding() >= loosest)
        {
            let operator_span = tokens.next().map(|token| self.span(token)).unwrap_or_default();
            let right = self.climb(tokens, operator.binding() + u8::from(operator != Operator::Implies));
            let span = left.span.to(right.span);
            let kind = if has_compared && operator.compares() {
                self.error(operator_span, "comparisons do not chain", "join them with `and`, as in `a < b and b < c`");
                self.skipped.push(span);
                ExprKind::Error
            } else {
                ExprKind::Binary(operator, Box::new(left), Box::new(right))
            };
            has_compared = operator.compares();
            left = Expr { span, kind };
        }
        left
    }

    fn operand(&mut self, tokens: &mut Tokens<'a>) -> Expr {
        let Some(token) = tokens.next() else { return Expr { span: Span::default(), kind: ExprKind::Error } };
        let (binding, prefix): (u8, fn(Box<Expr>) -> ExprKind) = match token.rule() {
            Rule::kw_not => (Operator::NOT_BINDING, ExprKind::Not),
            Rule::negate => match tokens.next_if(|next| next.rule() == Rule::number) {
                Some(number) => {
                    return self.number(&format!("-{}", number.text()), self.span(token).to(self.span(number)));
                }
                None => (Operator::NEGATE_BINDING, ExprKind::Negate),
            },
            _ => {
                let mut operand = self.primary(token);
                while let Some(subscript) = tokens.next_if(|next| next.rule() == Rule::subscript) {
                    operand = self.subscript(operand, subscript);
                }
                return operand;
            }
        };
        let operand = self.climb(tokens, binding);
        Expr { span: self.span(token).to(operand.span), kind: prefix(Box::new(operand)) }
    }

    fn primary(&mut self, node: Node<'a>) -> Expr {
        let span = self.span(node);
        let kind = match node.rule() {
            Rule::number => return self.number(node.text(), span),
            Rule::text => return self.text_literal(node),
            Rule::conditional => return self.conditional(node),
            Rule::truth => ExprKind::Bool(node.text() == "true"),
            Rule::group => self.expr_in(node).kind,
            Rule::list => ExprKind::List(self.exprs_in(node)),
            Rule::state_test if node.text().starts_with("in") => ExprKind::In(self.name_in(node)),
            Rule::state_test if node.text().starts_with("was") => ExprKind::Was(self.name_in(node)),
            Rule::state_test if node.text().starts_with("did") => ExprKind::Did(self.name_in(node)),
            Rule::state_test => ExprKind::Got(self.name_in(node)),
            Rule::function => ExprKind::Call(Box::new(self.call(node))),
            Rule::matches => ExprKind::Call(Box::new(self.matches(node))),
            _ => {
                let mut names = node.all(Rule::name).map(|name| self.name(name));
                match (names.next().unwrap_or_default(), names.next()) {
                    (owner, Some(member)) => ExprKind::Path(owner, member),
                    (name, None) => ExprKind::Name(name),
                }
            }
        };
        Expr { span, kind }
    }

    fn subscript(&mut self, whole: Expr, node: Node<'a>) -> Expr {
        let span = whole.span.to(self.span(node));
        let Some(dots) = node.child(Rule::dots) else {
            return Expr { span, kind: ExprKind::Index(Box::new(whole), Box::new(self.expr_in(node))) };
        };
        let (mut from, mut to) = (None, None);
        for bound in node.all(Rule::expr) {
            let slot = if bound.range().start < dots.range().start { &mut from } else { &mut to };
            *slot = Some(Box::new(self.expr(bound)));
        }
        Expr { span, kind: ExprKind::Slice(Box::new(whole), from, to) }
    }

    fn conditional(&mut self, node: Node<'a>) -> Expr {
        let whole = self.span(node);
        self.deeper(node, node.all(Rule::kw_if).count(), |builder| {
            let mut parts = builder.exprs_in(node);
            let mut rest = parts.pop().unwrap_or(Expr { span: whole, kind: ExprKind::Error });
            while let (Some(then), Some(condition)) = (parts.pop(), parts.pop()) {
                let span = if parts.is_empty() { whole } else { condition.span.to(whole) };
                rest = Expr { span, kind: ExprKind::If(Box::new(condition), Box::new(then), Box::new(rest)) };
            }
            rest
        })
    }

    pub(super) fn call_in(&mut self, node: Node<'a>) -> Call {
        self.call(node.child(Rule::call).unwrap_or(node))
    }

    fn call(&mut self, node: Node<'a>) -> Call {
        let args = node.child(Rule::arguments).into_iter().flat_map(|args| args.all(Rule::argument));
        let args = args.map(|arg| (arg.child(Rule::name).map(|name| self.name(name)), self.expr_in(arg))).collect();
        Call { span: self.span(node), name: self.name_in(node), args }
    }

    fn matches(&mut self, node: Node<'a>) -> Call {
        let mut args = self.exprs_in(node);
        args.extend(node.child(Rule::pattern).map(|pattern| {
            let written = &pattern.text()[1..pattern.text().len() - 1];
            Expr { span: self.span(pattern), kind: ExprKind::Text(written.into()) }
        }));
        let name = node.child(Rule::kw_matches).map(|keyword| self.name(keyword)).unwrap_or_default();
        Call { span: self.span(node), name, args: args.into_iter().map(|arg| (None, arg)).collect() }
    }

    pub(super) fn text_literal(&mut self, node: Node<'a>) -> Expr {
        let span = self.span(node);
        let (mut pieces, mut plain) = (Vec::new(), String::new());
        let end_piece = |pieces: &mut Vec<Expr>, plain: &mut String| {
            pieces.extend((!plain.is_empty()).then(|| Expr { span, kind: ExprKind::Text(std::mem::take(plain)) }));
        };
        for piece in node.children() {
            match piece.rule() {
                Rule::characters => plain += &self.unescaped(piece.range()),
                Rule::doubled_brace => plain += &piece.text()[1..],
                Rule::interpolation => {
                    end_piece(&mut pieces, &mut plain);
                    pieces.push(self.expr_in(piece));
                }
                _ => {}
            }
        }
        if pieces.is_empty() {
            return Expr { span, kind: ExprKind::Text(plain) };
        }
        end_piece(&mut pieces, &mut plain);
        Expr { span, kind: ExprKind::Format(pieces) }
    }

    fn number(&mut self, written: &str, span: Span) -> Expr {
        let written = written.replace('_', "");
        let kind = if written.ends_with(char::is_alphabetic) {
            Some(ExprKind::Duration(written))
        } else if written.contains(['.', 'e', 'E']) {
            written.parse().ok().filter(|float: &f64| float.is_finite()).map(ExprKind::Float)
        } else {
            written.parse().ok().map(ExprKind::Whole)
        };
        let kind = kind.unwrap_or_else(|| {
            let help = "write it in decimal digits, with at most one unit, such as `90m`; a number must fit in 64 bits";
            self.error(span, "this number cannot be read", help);
            ExprKind::Error
        });
        Expr { span, kind }
    }
}

fn operator_of(token: &Node<'_>) -> Option<Operator> {
    Operator::spelt(token.text()).filter(|_| matches!(token.rule(), Rule::operator | Rule::arithmetic))
}

fn is_operator(token: &Node<'_>) -> bool {
    matches!(token.rule(), Rule::operator | Rule::arithmetic | Rule::negate | Rule::kw_not | Rule::subscript)
}
