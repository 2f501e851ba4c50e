//! Builds the lines of a `test` block.

use super::{Builder, Node};
use crate::ast::{TestAnswer, TestLine, TestLineKind};
use crate::explain::Context;
use crate::parser::Rule;

impl<'a> Builder<'a> {
    pub(super) fn test_block_in(&mut self, node: Node<'a>) -> Vec<TestLine> {
        let block = node.child(Rule::test_block);
        block.and_then(|block| self.nested(node, |builder| builder.test_lines(block))).unwrap_or_default()
    }

    pub(crate) fn test_lines(&mut self, node: Node<'a>) -> Vec<TestLine> {
        let mut lines = Vec::new();
        self.each_line(node, Context::Test, |builder, line| lines.push(builder.test_line(line)));
        lines
    }

    fn test_line(&mut self, node: Node<'a>) -> TestLine {
        let mut span = self.span(node);
        let kind = match node.rule() {
            Rule::set => TestLineKind::Set(self.name_in(node), self.expr_in(node)),
            Rule::send => TestLineKind::Send(self.call_in(node)),
            Rule::wait => TestLineKind::Wait(self.expr_in(node)),
            Rule::answer => TestLineKind::Answer(self.name_in(node), self.test_answer(node)),
            Rule::reply if node.has(Rule::kw_error) => {
                TestLineKind::Reply(self.name_in(node), Err(node.child(Rule::text).map(|why| self.text_literal(why))))
            }
            Rule::reply => {
                TestLineKind::Reply(self.name_in(node), Ok(node.child(Rule::expr).map(|value| self.expr(value))))
            }
            Rule::repeat => {
                let count = self.expr_in(node);
                span = span.to(count.span);
                TestLineKind::Repeat(count, self.test_block_in(node))
            }
            _ if node.has(Rule::kw_do) => TestLineKind::ExpectOp(self.call_in(node)),
            _ if node.has(Rule::kw_no) => TestLineKind::ExpectNoOp(self.name_in(node)),
            _ => match node.child(Rule::outcome) {
                Some(outcome) => TestLineKind::ExpectOutcome(self.name(outcome)),
                None => TestLineKind::Expect(self.expr_in(node)),
            },
        };
        TestLine { span, kind }
    }

    fn test_answer(&mut self, node: Node<'a>) -> TestAnswer {
        match (node.child(Rule::word), node.child(Rule::text)) {
            (Some(choice), _) => TestAnswer::Choice(self.name(choice), self.expr_in(node)),
            (_, Some(text)) => TestAnswer::Text(self.text_literal(text)),
            _ => <[_; 2]>::try_from(self.exprs_in(node))
                .map_or(TestAnswer::Error, |[value, confidence]| TestAnswer::Value(value, confidence)),
        }
    }
}
