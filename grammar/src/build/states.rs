//! Builds states, handlers and statements.

use super::{Builder, Pair, by_keyword, child, children, has};
use crate::ast::*;
use crate::explain::Context;
use crate::parser::Rule;

impl<'a> Builder<'a> {
    /// Builds what a state or the file holds. Declarations go to the file, wherever they stand.
    pub(super) fn body(&mut self, pair: &Pair<'a>, file: &mut File) -> Body {
        let mut body = Body::default();
        let mut initial = None;
        let is_top = pair.as_rule() == Rule::file;
        self.each_line(pair, if is_top { Context::File } else { Context::State }, |builder, line| {
            if !matches!(line.as_rule(), Rule::on | Rule::after | Rule::always) {
                file.extents.push(builder.span(&line));
            }
            match line.as_rule() {
                Rule::state => body.states.push(builder.state(&line, file)),
                Rule::history => body.states.push(builder.history(&line)),
                Rule::initial => builder.once(&mut initial, builder.names_in(&line), &line),
                Rule::entry => body.entry.push(builder.action(&line)),
                Rule::exit => body.exit.push(builder.action(&line)),
                Rule::defer => body.defers.extend(builder.names_in(&line)),
                Rule::on | Rule::after | Rule::always => body.handlers.push(builder.handler(&line)),
                Rule::decide => {
                    let decide = builder.decide(&line);
                    builder.once(&mut body.decide, decide, &line);
                }
                _ => {
                    if let Some(keyword) = line.clone().into_inner().next().filter(|_| !is_top) {
                        let help = "move it out of the state: declarations belong to the whole machine";
                        builder.error(
                            builder.span(&keyword),
                            format!("`{}` cannot stand inside a state", keyword.as_str()),
                            help,
                        );
                    }
                    builder.declaration(&line, file);
                }
            }
        });
        Body { initial: initial.unwrap_or_default(), ..body }
    }

    fn state(&mut self, pair: &Pair<'a>, file: &mut File) -> State {
        let kind = by_keyword(
            pair,
            [(Rule::kw_parallel, StateKind::Parallel), (Rule::kw_final, StateKind::Final)],
            StateKind::Plain,
        );
        let body = child(pair, Rule::body).and_then(|body| self.nested(pair, |builder| builder.body(&body, file)));
        State { kind, name: self.name_in(pair), body: body.unwrap_or_default() }
    }

    fn history(&mut self, pair: &Pair<'a>) -> State {
        let kind = if has(pair, Rule::kw_deep) { StateKind::DeepHistory } else { StateKind::History };
        let initial = self.targets_in(pair).into_iter().map(|target| target.name).collect();
        State { kind, name: self.name_in(pair), body: Body { initial, ..Body::default() } }
    }

    fn action(&mut self, pair: &Pair<'a>) -> Action {
        let keyword = pair.clone().into_inner().next();
        Action { span: self.span(keyword.as_ref().unwrap_or(pair)), block: self.block_in(pair) }
    }

    fn decide(&mut self, pair: &Pair<'a>) -> Decide {
        let call = self.call_in(pair);
        let mut arms = Vec::new();
        let is_whole = self.each_line(pair, Context::Decide, |builder, arm| arms.push(builder.handler(&arm)));
        Decide { call, guard: self.guard_in(pair), arms, is_damaged: !is_whole }
    }

    fn handler(&mut self, pair: &Pair<'a>) -> Handler {
        let mut head = pair.clone().into_inner().filter(|part| !matches!(part.as_rule(), Rule::block | Rule::end));
        let first = head.next().unwrap_or_else(|| pair.clone());
        let span = self.span(&first).to(self.span(&head.next_back().unwrap_or_else(|| first.clone())));
        let trigger = match first.as_rule() {
            Rule::kw_on => Trigger::On(self.names_in(pair)),
            Rule::kw_after => Trigger::After(self.expr_in(pair)),
            Rule::kw_always => Trigger::Always,
            Rule::kw_else => Trigger::Else,
            Rule::entropy_arm => Trigger::Entropy(self.expr_in(&first)),
            Rule::text_arm => Trigger::Text(self.name_in(&first)),
            _ => {
                let choice = child(&first, Rule::word).map(|word| self.name(&word)).unwrap_or_default();
                Trigger::Choice(choice, child(&first, Rule::expr).map(|threshold| self.expr(threshold)))
            }
        };
        let guard = self.guard_in(pair);
        Handler { span, trigger, guard, targets: self.targets_in(pair), block: self.block_in(pair) }
    }

    fn guard_in(&mut self, pair: &Pair<'a>) -> Option<Expr> {
        child(pair, Rule::guard).map(|guard| self.expr_in(&guard))
    }

    fn targets_in(&self, pair: &Pair<'a>) -> Vec<Target> {
        let targets = child(pair, Rule::targets).into_iter().flat_map(|targets| children(&targets, Rule::target));
        targets.map(|target| Target { name: self.name_in(&target), is_inside: has(&target, Rule::dot) }).collect()
    }

    fn block_in(&mut self, pair: &Pair<'a>) -> Vec<Statement> {
        child(pair, Rule::block).map(|block| self.block(&block)).unwrap_or_default()
    }

    fn block(&mut self, pair: &Pair<'a>) -> Vec<Statement> {
        let mut statements = Vec::new();
        self.nested(pair, |builder| {
            builder.each_line(pair, Context::Block, |builder, line| statements.push(builder.statement(&line)))
        });
        statements
    }

    fn statement(&mut self, pair: &Pair<'a>) -> Statement {
        match pair.as_rule() {
            Rule::assign => Statement::Assign(self.name_in(pair), self.expr_in(pair)),
            Rule::local => Statement::Let(self.name_in(pair), self.type_in(pair), self.expr_in(pair)),
            Rule::raise => Statement::Raise(self.call_in(pair)),
            Rule::perform => Statement::Do(self.call_in(pair)),
            _ => {
                let conditions = self.exprs_in(pair);
                let mut blocks = children(pair, Rule::block).map(|block| self.block(&block));
                let branches = conditions.into_iter().zip(blocks.by_ref()).collect();
                Statement::If(branches, blocks.next().unwrap_or_default())
            }
        }
    }
}
