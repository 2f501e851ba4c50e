//! Builds the lines of a `test` block.

use super::{Builder, Pair, child, has};
use crate::ast::{TestAnswer, TestLine, TestLineKind};
use crate::explain::Context;
use crate::parser::Rule;

impl<'a> Builder<'a> {
    pub(super) fn test_block_in(&mut self, pair: &Pair<'a>) -> Vec<TestLine> {
        let block = child(pair, Rule::test_block);
        block.and_then(|block| self.nested(pair, |builder| builder.test_lines(block))).unwrap_or_default()
    }

    pub(crate) fn test_lines(&mut self, pair: Pair<'a>) -> Vec<TestLine> {
        let mut lines = Vec::new();
        self.each_line(&pair, Context::Test, |builder, line| lines.push(builder.test_line(&line)));
        lines
    }

    fn test_line(&mut self, pair: &Pair<'a>) -> TestLine {
        let mut span = self.span(pair);
        let kind = match pair.as_rule() {
            Rule::set => TestLineKind::Set(self.name_in(pair), self.expr_in(pair)),
            Rule::send => TestLineKind::Send(self.call_in(pair)),
            Rule::wait => TestLineKind::Wait(self.expr_in(pair)),
            Rule::answer => TestLineKind::Answer(self.name_in(pair), self.test_answer(pair)),
            Rule::repeat => {
                let count = self.expr_in(pair);
                span = span.to(count.span);
                TestLineKind::Repeat(count, self.test_block_in(pair))
            }
            _ if has(pair, Rule::kw_do) => TestLineKind::ExpectOp(self.call_in(pair)),
            _ if has(pair, Rule::kw_no) => TestLineKind::ExpectNoOp(self.name_in(pair)),
            _ => match child(pair, Rule::outcome) {
                Some(outcome) => TestLineKind::ExpectOutcome(self.name(&outcome)),
                None => TestLineKind::Expect(self.expr_in(pair)),
            },
        };
        TestLine { span, kind }
    }

    fn test_answer(&mut self, pair: &Pair<'a>) -> TestAnswer {
        match (child(pair, Rule::word), child(pair, Rule::text)) {
            (Some(choice), _) => TestAnswer::Choice(self.name(&choice), self.expr_in(pair)),
            (_, Some(text)) => TestAnswer::Text(self.text_literal(&text)),
            _ => TestAnswer::Error,
        }
    }
}
