//! The moves worth trying, among those that the runtime's [`Turn`] allows.

use crate::analysis::code::{constant, delay_of};
use crate::constraints::Clock;
use crate::model::{Inputs, Model};
use crate::precision::{Abstraction, Time};
use crate::symbolic::{Move, SymbolicState};
use afsmc_runtime::{EventId, HandlerId, Id, RunState, Turn};

/// Lists them, and gives the turn as far as the inputs that are sure to wait decide it.
pub(crate) fn list_moves(
    model: &Model,
    abstraction: Abstraction,
    from: &SymbolicState<'_>,
    is_due: bool,
    moves: &mut Vec<Move>,
) -> Turn {
    let (table, SymbolicState { state, backlog, .. }) = (model.table(), from);
    let turn = Turn::of(table, state, (0..).zip(backlog.known.iter().copied()), is_due);
    moves.clear();
    match turn {
        Turn::Over => return turn,
        Turn::Release(event) => moves.push(Move::Release(event)),
        Turn::Timer => list_timers(model, abstraction, from, moves),
        Turn::Outside => {
            list_events(model, state, moves);
            moves.extend(state.requests.iter().map(|request| Move::Answer(request.state)));
            list_timers(model, abstraction, from, moves);
            list_waits(model, abstraction, state, moves);
        }
    }
    // When it is the turn of the outside, an input that comes back is like one that comes anew.
    if backlog.is_open && turn != Turn::Outside {
        let others = model
            .inputs
            .deferrable
            .iter()
            .filter(|&&event| may_be_released(model, state, event) && turn != Turn::Release(event));
        moves.extend(others.map(|&event| Move::Release(event)));
    }
    moves.extend((model.inputs.has_hidden_steps && model.inputs.minds_idle_steps).then_some(Move::Hidden));
    turn
}

/// Whether an input of this event would come next, if one were waiting.
pub(crate) fn may_be_released(model: &Model, state: &RunState, event: EventId) -> bool {
    model.inputs.deferrable.contains(&event)
        && Turn::of(model.table(), state, std::iter::once((0, event)), true) == Turn::Release(event)
}

fn list_events(model: &Model, state: &RunState, moves: &mut Vec<Move>) {
    let heard = state.active.iter().flat_map(|&active| &model.inputs.of_state[active]);
    heard.chain(&model.inputs.watched).for_each(|&event| moves.push(Move::Event(event)));
    // `error` has the first id, and comes last.
    let rank = |made: &Move| if let Move::Event(event) = made { event.index().wrapping_sub(1) } else { 0 };
    if !moves.is_sorted_by(|one, next| rank(one) < rank(next)) {
        moves.sort_unstable_by_key(rank);
        moves.dedup();
    }
    if model.inputs.minds_idle_steps {
        // The inputs that nothing here mentions are all refused alike, so one stands for them. If any may come back from the
        // backlog, which it can at more moments than it can come anew, it is such a one.
        let is_heard = |event| moves.binary_search_by_key(&rank(&Move::Event(event)), rank).is_ok();
        let candidates = model.inputs.deferrable.iter().copied().chain(model.table().events.ids().rev());
        let unheard = candidates.into_iter().find(|&event| Inputs::is_input(model.table(), event) && !is_heard(event));
        moves.extend(unheard.map(Move::Event));
    }
}

fn list_timers(
    model: &Model,
    abstraction: Abstraction,
    SymbolicState { state, constraints, .. }: &SymbolicState<'_>,
    moves: &mut Vec<Move>,
) {
    if !abstraction.has_clocks() {
        return moves.extend((!state.timers.is_empty()).then_some(Move::Timer));
    }
    let table = model.table();
    let delay = |handler: HandlerId| constant(table, delay_of(&table.handlers[handler])?);
    for (position, timer) in state.timers.iter().enumerate() {
        if constraints.reset_of(Clock::Timer(timer.handler), &timer.deadline, &state.now).is_some() {
            // It was armed with no delay, so it comes before all later ones.
            return moves.push(Move::Fire(timer.handler));
        }
        let comes_first = |other: HandlerId| {
            is_armed_before(model, other, timer.handler)
                && delay(other).zip(delay(timer.handler)).is_some_and(|(theirs, own)| theirs <= own)
        };
        if !state.timers[..position].iter().any(|other| comes_first(other.handler)) {
            moves.push(Move::Fire(timer.handler));
        }
    }
}

/// Whether the tree of states shows that one running timer was armed before another that is listed after it.
fn is_armed_before(model: &Model, earlier: HandlerId, later: HandlerId) -> bool {
    let table = model.table();
    // An edit may have added a timer to a state that was active, or changed a delay. A call arms its timers anew.
    !model.problem.is_resumed()
        && !table.is_implicit(earlier)
        && table.contains(table.handlers[earlier].source, table.handlers[later].source)
}

/// Whether, of two running timers that tie, the one that is listed first is sure to fire first.
pub(crate) fn wins_tie(model: &Model, abstraction: Abstraction, earlier: HandlerId, later: HandlerId) -> bool {
    abstraction.time == Time::OrderedClocks || is_armed_before(model, earlier, later)
}

fn list_waits(model: &Model, abstraction: Abstraction, state: &RunState, moves: &mut Vec<Move>) {
    if abstraction.has_clocks() {
        moves.extend(model.watches.iter().any(|watch| watch.after_waits).then_some(Move::Wait));
    } else if !state.timers.is_empty() || model.packs.reads_now {
        moves.push(Move::Wait);
        moves.extend((state.timers.is_empty() && !abstraction.precision.merges_states()).then_some(Move::LongWait));
    }
}
