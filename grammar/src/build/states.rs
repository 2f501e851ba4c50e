//! Builds states, handlers and statements.

use super::{Builder, Node, by_keyword};
use crate::ast::*;
use crate::explain::Context;
use crate::parser::Rule;

impl<'a> Builder<'a> {
    /// Builds what a state or the file holds. Declarations go to the file, wherever they stand.
    pub(super) fn body(&mut self, node: Node<'a>, context: Context, file: &mut File) -> Body {
        let mut body = Body::default();
        let mut initial = None;
        self.each_line(node, context, |builder, line| {
            if !matches!(line.rule(), Rule::on | Rule::after | Rule::always) {
                file.extents.push(builder.span(line));
            }
            match line.rule() {
                Rule::state => body.states.push(builder.state(line, file)),
                Rule::history => body.states.push(builder.history(line)),
                Rule::initial => {
                    let states = builder.places_in(line);
                    builder.once(&mut initial, states, line);
                }
                Rule::entry => body.entry.push(builder.action(line)),
                Rule::exit => body.exit.push(builder.action(line)),
                Rule::defer => body.defers.extend(builder.names_in(line)),
                Rule::on | Rule::after | Rule::always => body.handlers.push(builder.handler(line)),
                Rule::decide => {
                    let decide = builder.request(line, Context::Decide);
                    builder.once(&mut body.decide, decide, line);
                }
                Rule::op_call => {
                    let call = builder.op_call(line);
                    builder.once(&mut body.call, call, line);
                }
                _ => {
                    builder.check_home(line, context);
                    builder.declaration(line, file);
                }
            }
        });
        Body { initial: initial.unwrap_or_default(), ..body }
    }

    fn check_home(&mut self, declaration: Node<'a>, context: Context) {
        let is_own = matches!(declaration.rule(), Rule::value | Rule::definition | Rule::property | Rule::leadsto);
        let (home, help) = match context {
            Context::State => ("a state", "move it out of the state: declarations belong to the whole machine"),
            Context::Component if declaration.has(Rule::kw_param) => {
                ("a component", "make it a parameter of the component")
            }
            Context::Component if !is_own => {
                ("a component", "move it out: a component declares only `var`s, `let`s and properties")
            }
            _ => return,
        };
        let keyword = declaration.child(Rule::kw_param).or(declaration.children().next()).unwrap_or(declaration);
        self.error(self.span(keyword), format!("`{}` cannot stand inside {home}", keyword.text()), help);
    }

    fn state(&mut self, node: Node<'a>, file: &mut File) -> State {
        let kind = by_keyword(
            node,
            [(Rule::kw_parallel, StateKind::Parallel), (Rule::kw_final, StateKind::Final)],
            StateKind::Plain,
        );
        let body = node
            .child(Rule::body)
            .and_then(|body| self.nested(node, |builder| builder.body(body, Context::State, file)));
        let instance = node.has(Rule::call).then(|| {
            let copies = node.child(Rule::copies).map(|copies| (self.name_in(copies), self.domain_in(copies)));
            Box::new(Instance { span: self.span(node), copies, call: self.call_in(node) })
        });
        State { kind, name: self.name_in(node), body: body.unwrap_or_default(), instance }
    }

    fn history(&mut self, node: Node<'a>) -> State {
        let kind = if node.has(Rule::kw_deep) { StateKind::DeepHistory } else { StateKind::History };
        let initial = self.targets_in(node).into_iter().map(|target| target.state).collect();
        State { kind, name: self.name_in(node), body: Body { initial, ..Body::default() }, instance: None }
    }

    fn action(&mut self, node: Node<'a>) -> Action {
        let keyword = node.children().next();
        Action { span: self.span(keyword.unwrap_or(node)), block: self.block_in(node) }
    }

    fn request(&mut self, node: Node<'a>, context: Context) -> Decide {
        let call = self.call_in(node);
        let mut arms = Vec::new();
        let is_whole = self.each_line(node, context, |builder, arm| arms.push(builder.handler(arm)));
        Decide { call, guard: self.guard_in(node), arms, is_damaged: !is_whole }
    }

    fn op_call(&mut self, node: Node<'a>) -> OpCall {
        let mut call = OpCall { request: self.request(node, Context::Call), timeout: None, retry: None, backoff: None };
        for option in node.all(Rule::call_option) {
            let slots = [(Rule::kw_timeout, &mut call.timeout), (Rule::kw_retry, &mut call.retry)];
            let value = self.expr_in(option);
            self.once(by_keyword(option, slots, &mut call.backoff), value, option);
        }
        node.all(Rule::guard).skip(1).for_each(|guard| self.once(&mut Some(()), (), guard));
        call
    }

    fn handler(&mut self, node: Node<'a>) -> Handler {
        let mut head = node.children().filter(|part| !matches!(part.rule(), Rule::block | Rule::end));
        let first = head.next().unwrap_or(node);
        let span = self.span(first).to(self.span(head.last().unwrap_or(first)));
        let trigger = match first.rule() {
            Rule::kw_on => Trigger::On(self.names_in(node)),
            Rule::kw_after => Trigger::After(self.expr_in(node)),
            Rule::kw_always => Trigger::Always,
            Rule::kw_else => Trigger::Else,
            Rule::entropy_arm => Trigger::Entropy(self.expr_in(first)),
            Rule::value_arm => {
                Trigger::Value(self.name_in(first), first.child(Rule::expr).map(|threshold| self.expr(threshold)))
            }
            Rule::ok_arm => Trigger::Ok(self.name_in(first)),
            Rule::text_arm => Trigger::Text(self.name_in(first)),
            _ => {
                let choice = first.child(Rule::word).map(|word| self.name(word)).unwrap_or_default();
                Trigger::Choice(choice, first.child(Rule::expr).map(|threshold| self.expr(threshold)))
            }
        };
        let guard = self.guard_in(node);
        Handler { span, trigger, guard, targets: self.targets_in(node), block: self.block_in(node) }
    }

    fn guard_in(&mut self, node: Node<'a>) -> Option<Expr> {
        node.child(Rule::guard).map(|guard| self.expr_in(guard))
    }

    fn targets_in(&mut self, node: Node<'a>) -> Vec<Target> {
        let targets = node.child(Rule::targets).into_iter().flat_map(|targets| targets.all(Rule::target));
        targets
            .filter_map(|target| {
                Some(Target { state: self.expr(target.child(Rule::place)?), is_inside: target.has(Rule::dot) })
            })
            .collect()
    }

    fn block_in(&mut self, node: Node<'a>) -> Vec<Statement> {
        node.child(Rule::block).map(|block| self.block(block)).unwrap_or_default()
    }

    fn block(&mut self, node: Node<'a>) -> Vec<Statement> {
        let mut statements = Vec::new();
        self.nested(node, |builder| {
            builder.each_line(node, Context::Block, |builder, line| statements.push(builder.statement(line)))
        });
        statements
    }

    fn statement(&mut self, node: Node<'a>) -> Statement {
        match node.rule() {
            Rule::assign => Statement::Assign(self.places_in(node).remove(0), self.expr_in(node)),
            Rule::local => Statement::Let(self.name_in(node), self.type_in(node), self.expr_in(node)),
            Rule::raise => Statement::Raise(self.call_in(node)),
            Rule::perform => Statement::Do(self.call_in(node)),
            _ => {
                let conditions = self.exprs_in(node);
                let mut blocks = node.all(Rule::block).map(|block| self.block(block));
                let branches = conditions.into_iter().zip(blocks.by_ref()).collect();
                Statement::If(branches, blocks.next().unwrap_or_default())
            }
        }
    }
}
