//! Gives what is stored the names that `renamed` lines say it has now.

use super::Snapshot;
use super::outline::{Outline, StateOutline};
use afsmc_runtime::Table;
use std::collections::HashSet;

pub(super) struct Renames<'a> {
    pairs: &'a [(String, String)],
    states: HashSet<&'a str>,
    vars: HashSet<&'a str>,
    events: HashSet<&'a str>,
    ops: HashSet<&'a str>,
}

impl<'a> Renames<'a> {
    pub(super) fn of(table: &'a Table) -> Self {
        Self {
            pairs: &table.renames,
            states: table.states.iter().map(|state| state.name.as_str()).collect(),
            vars: table.vars.iter().map(|var| var.name.as_str()).collect(),
            events: table.events.iter().map(|event| event.signature.name.as_str()).collect(),
            ops: table.ops.iter().map(|op| op.name.as_str()).collect(),
        }
    }

    /// The first of a name and its newer ones that is declared. An instance's new name goes for all that lies in it.
    fn follow(&self, name: &str, is_declared: impl Fn(&str) -> bool) -> String {
        let newer = |name: &String| {
            self.pairs.iter().find_map(|(old, new)| {
                let rest = name.strip_prefix(old).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
                Some(format!("{new}{rest}"))
            })
        };
        let mut names = std::iter::successors(Some(name.to_owned()), newer).take(self.pairs.len() + 1);
        names.find(|name| is_declared(name)).unwrap_or_else(|| name.into())
    }

    fn rename(&self, name: &mut String, kind: &HashSet<&str>) {
        *name = self.follow(name, |name| kind.contains(name));
    }

    pub(super) fn apply_to_snapshot(&self, Snapshot { standing, deferred, ops, .. }: &mut Snapshot) {
        let histories = standing.history.iter_mut().flat_map(|(name, states)| [name].into_iter().chain(states));
        let timers = standing.timers.iter_mut().map(|timer| &mut timer.state);
        let askers = standing.questions.iter_mut().map(|question| &mut question.state);
        standing
            .active
            .iter_mut()
            .chain(histories)
            .chain(timers)
            .chain(askers)
            .for_each(|name| self.rename(name, &self.states));
        for call in &mut standing.calls {
            self.rename(&mut call.state, &self.states);
            self.rename(&mut call.op, &self.ops);
        }
        standing.vars.0.iter_mut().for_each(|(name, _)| self.rename(name, &self.vars));
        deferred.iter_mut().for_each(|input| self.rename(&mut input.event, &self.events));
        ops.iter_mut().for_each(|op| self.rename(&mut op.op, &self.ops));
    }

    /// `active` are a run's states before, since two old ones may have become one.
    pub(super) fn apply_to_outline(&self, outline: &Outline, active: &[String]) -> Outline {
        let kinds = [&self.states, &self.vars, &self.events, &self.ops];
        let in_code = |code: &String| {
            let is_in_name = |character: char| character.is_alphanumeric() || "_.[]".contains(character);
            let pieces = code.split_inclusive(|character| !is_in_name(character)).map(|piece| {
                let name = piece.trim_end_matches(|character| !is_in_name(character));
                self.follow(name, |name| kinds.iter().any(|kind| kind.contains(name))) + &piece[name.len()..]
            });
            pieces.collect()
        };
        let states = active.iter().filter_map(|name| outline.states.get_key_value(name)).map(|(name, state)| {
            let outline = StateOutline {
                afters: state.afters.iter().map(in_code).collect(),
                actions: state.actions.iter().map(in_code).collect(),
                decides: state.decides.clone(),
                calls: state.calls.as_ref().map(|op| self.follow(op, |op| self.ops.contains(op))),
            };
            (self.follow(name, |name| self.states.contains(name)), outline)
        });
        let vars =
            outline.vars.iter().map(|(name, kind)| (self.follow(name, |name| self.vars.contains(name)), kind.clone()));
        Outline { states: states.collect(), vars: vars.collect() }
    }
}
