//! Builds expressions, and applies the precedence of their operators.

use super::{Builder, Node};
use crate::ast::{Call, Domain, Expr, ExprKind, Operator, Quantifier, Span};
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
                    let number = self.number(&format!("-{}", number.text()), self.span(token).to(self.span(number)));
                    return self.postfixes(number, tokens);
                }
                None => (Operator::NEGATE_BINDING, ExprKind::Negate),
            },
            Rule::state_test if token.has(Rule::kw_in) || token.has(Rule::kw_was) => {
                let name = self.name_in(token);
                let state = self.postfixes(Expr { span: name.span, kind: ExprKind::Name(name) }, tokens);
                let (span, test) = (
                    self.span(token).to(state.span),
                    if token.has(Rule::kw_in) { ExprKind::In } else { ExprKind::Was },
                );
                return Expr { span, kind: test(Box::new(state)) };
            }
            _ => {
                let operand = self.primary(token);
                return self.postfixes(operand, tokens);
            }
        };
        let operand = self.climb(tokens, binding);
        Expr { span: self.span(token).to(operand.span), kind: prefix(Box::new(operand)) }
    }

    fn postfixes(&mut self, mut whole: Expr, tokens: &mut Tokens<'a>) -> Expr {
        while let Some(next) = tokens.next_if(|next| matches!(next.rule(), Rule::subscript | Rule::member)) {
            whole = match next.rule() {
                Rule::subscript => self.subscript(whole, next),
                _ => Expr {
                    span: whole.span.to(self.span(next)),
                    kind: ExprKind::Member(Box::new(whole), self.name_in(next)),
                },
            };
        }
        whole
    }

    /// The names among a node's children that may have members and indices after them.
    pub(super) fn places_in(&mut self, node: Node<'a>) -> Vec<Expr> {
        node.all(Rule::place).map(|place| self.expr(place)).collect()
    }

    pub(super) fn domain_in(&mut self, node: Node<'a>) -> Domain {
        let domain = node.child(Rule::domain).unwrap_or(node);
        let end = domain.all(Rule::expr).nth(1).map(|end| (self.expr(end), domain.has(Rule::dots_equals)));
        Domain { first: self.expr_in(domain), end }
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
            Rule::state_test if node.text().starts_with("did") => ExprKind::Did(self.name_in(node)),
            Rule::state_test => ExprKind::Got(self.name_in(node)),
            Rule::function => ExprKind::Call(Box::new(self.call(node))),
            Rule::matches => ExprKind::Call(Box::new(self.matches(node))),
            Rule::quantifier => ExprKind::Quantifier(Box::new(Quantifier {
                word: self.name_in(node),
                item: self.names_in(node).pop().unwrap_or_default(),
                domain: self.domain_in(node),
                body: self.expr_in(node),
            })),
            Rule::name => ExprKind::Name(self.name(node)),
            _ => ExprKind::Name(self.name_in(node)),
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
        let name = node.children().next().map(|keyword| self.name(keyword)).unwrap_or_default();
        let args = node.children().filter_map(|part| match part.rule() {
            Rule::expr => Some(self.expr(part)),
            Rule::pattern => {
                Some(Expr { span: self.span(part), kind: ExprKind::Text(part.text()[1..part.text().len() - 1].into()) })
            }
            _ => None,
        });
        Call { args: args.map(|arg| (None, arg)).collect(), span: self.span(node), name }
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
    matches!(
        token.rule(),
        Rule::operator | Rule::arithmetic | Rule::negate | Rule::kw_not | Rule::subscript | Rule::member
    )
}
