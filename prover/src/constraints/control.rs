//! Which open numbers whoever sends the input can still choose freely, whatever the state.
//!
//! `recoverable` needs this: a way back must exist from every run that a state stands for, so a
//! fork counts as a choice only if the input alone can decide it.

use super::linear::{Linear, Symbol};

#[derive(Clone, Debug, Default)]
pub(super) struct Control {
    /// For each symbol after zero.
    symbols: Vec<Freedom>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Freedom {
    is_input: bool,
    /// While it is free, the first of the inputs that constraints link it with.
    group: Option<Symbol>,
    /// It is the length of a text that must fit patterns, so not every length may be on offer.
    is_brittle: bool,
}

impl Control {
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.symbols.clone_from(&other.symbols);
    }

    pub(super) fn clear(&mut self) {
        self.symbols.clear();
    }

    pub(super) fn add(&mut self, is_input: bool) {
        self.symbols.push(Freedom { is_input, group: is_input.then_some(self.symbols.len() + 1), is_brittle: false });
    }

    pub(super) fn is_input(&self, symbol: Symbol) -> bool {
        self.symbols[symbol - 1].is_input
    }

    pub(super) fn is_free(&self, symbol: Symbol) -> bool {
        self.symbols[symbol - 1].group.is_some() && !self.symbols[symbol - 1].is_brittle
    }

    /// Whether it is an input that no constraint links with any other number.
    pub(super) fn is_alone(&self, symbol: Symbol) -> bool {
        let group = self.symbols[symbol - 1].group;
        group.is_some() && self.symbols.iter().filter(|other| other.group == group).count() == 1
    }

    pub(super) fn make_brittle(&mut self, symbol: Symbol) {
        self.symbols[symbol - 1].is_brittle = true;
    }

    /// The symbol now depends on something that the input does not decide, and so does its group.
    pub(super) fn tie(&mut self, symbol: Symbol) {
        self.regroup(symbol, None);
    }

    /// Takes note of the constraint `linear <= 0`.
    pub(super) fn constrain(&mut self, linear: &Linear) {
        match linear.as_difference().filter(|_| linear.symbols().all(|symbol| self.is_free(symbol))) {
            Some((0, _) | (_, 0)) => {}
            Some((a, b)) => self.regroup(a, self.symbols[b - 1].group),
            None => linear.symbols().for_each(|symbol| self.tie(symbol)),
        }
    }

    fn regroup(&mut self, symbol: Symbol, to: Option<Symbol>) {
        if let Some(from) = self.symbols[symbol - 1].group {
            self.symbols.iter_mut().filter(|hold| hold.group == Some(from)).for_each(|hold| hold.group = to);
        }
    }
}
