//! Candidates for ranking functions: what cannot fall for ever, and so shows that a loop ends.

use crate::analysis::code::delay_of;
use crate::analysis::packs::Packs;
use afsmc_runtime::{HandlerId, Table, Type, VarId};

/// An edge holds a bit for each.
const MOST: usize = u64::BITS as usize;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Ranking {
    /// A number, or the length of a list or a text.
    Var(VarId),
    /// A float, counted downwards, so that it falls as the float rises.
    Rise(VarId),
    /// How far the first is above the second.
    Gap(VarId, VarId),
    /// How far a whole number is below the largest constant that it meets.
    Headroom(VarId, i128),
    /// The time left on a timer.
    Timer(HandlerId),
}

pub(super) fn candidates(table: &Table, packs: &Packs, vars: &[VarId]) -> Vec<Ranking> {
    let pack_of = |var: VarId| match table.vars[var].ty {
        Type::Whole(..) => Some(packs.vars[var].content),
        Type::List(_) | Type::Text => Some(packs.vars[var].length),
        _ => None,
    };
    let counts = || vars.iter().copied().filter(|&var| pack_of(var).is_some()).take(MOST / 4);
    let pairs = counts().flat_map(|one| counts().map(move |other| (one, other)));
    let gaps = pairs
        .filter(|&(one, other)| one != other && pack_of(one) == pack_of(other))
        .map(|(one, other)| Ranking::Gap(one, other));
    let timers =
        table.handlers.entries().filter(|(_, handler)| delay_of(handler).is_some()).map(|(id, _)| Ranking::Timer(id));
    let floats = vars.iter().copied().filter(|&var| table.vars[var].ty == Type::Float);
    counts()
        .map(Ranking::Var)
        .chain(timers.take(MOST / 3))
        .chain(floats.flat_map(|var| [Ranking::Var(var), Ranking::Rise(var)]))
        .chain(counts().filter_map(|var| Some(Ranking::Headroom(var, packs.all[pack_of(var)?].wholes.largest()))))
        .chain(gaps)
        .take(MOST)
        .collect()
}
