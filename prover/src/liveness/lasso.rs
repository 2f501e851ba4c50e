//! Turns a fair cycle into lines that a real run can repeat for ever.

use crate::abstraction::AbstractState;
use crate::analysis::code::{constant, delay_of};
use crate::exploration::Exploration;
use crate::model::Model;
use crate::precision::Abstraction;
use crate::route::Leg;
use crate::space::Node;
use crate::verdict::Counterexample;
use crate::witness::{self, Finish, Observer, Witness, concretise, feed, feed_within, replay_from_start};
use afsmc_runtime::Machine;

/// A loop is gone round at least so often.
const LEAST_ROUNDS: usize = 64;
/// The most records for trying one loop, and for all the loops of one cycle.
const MOST_RECORDS: [usize; 2] = [400_000, 1_000_000];

pub(super) fn confirm(exploration: &Exploration<'_>, start: Node, cycle: &[Leg]) -> Option<Counterexample> {
    let (model, stem, mut left) = (exploration.model(), exploration.route_to(start), MOST_RECORDS[1]);
    // The first round may begin with its timers at another point than all later ones.
    let cuts =
        if cycle.is_empty() { Vec::new() } else { (0..3).map(|round| stem.len() + round * cycle.len()).collect() };
    concretise(exploration, [&stem, cycle, cycle, cycle].concat(), Finish::Arrives, &cuts).into_iter().find_map(
        |parts| {
            let round = parts.get(3).cloned().unwrap_or_default();
            let stems = || (1..=parts.len().min(3)).map(|count| parts[..count].concat());
            pauses(model).flat_map(|pause| stems().map(move |stem| (stem, pause))).find_map(|(witness, pause)| {
                let repeated: Witness = round
                    .iter()
                    .cloned()
                    .chain((pause > 0).then(|| witness::wait_line(model.table(), pause)))
                    .collect();
                let (allowed, mut records) = (left.min(MOST_RECORDS[0]), left.min(MOST_RECORDS[0]));
                let is_endless = allowed > 0 && goes_on_for_ever(model, &witness, &repeated, &mut records);
                exploration.spend(allowed - records);
                left -= allowed - records;
                is_endless.then_some(Counterexample { witness, repeated: Some(repeated) })
            })
        },
    )
}

/// What may be added to a loop to let time pass, in microseconds: nothing, less than any timer takes, or more than any bound.
fn pauses(model: &Model) -> impl Iterator<Item = i64> {
    let whole = &model.problem.whole;
    let delays = whole.handlers.iter().filter_map(delay_of).filter_map(|delay| constant(whole, delay));
    let shortest = delays.filter(|&delay| delay > 0).min().unwrap_or(i64::MAX);
    let short = [1_000_000, 100_000, 1_000].into_iter().find(|&unit| unit < shortest);
    let long = i64::try_from(model.packs.all[model.packs.time].durations.largest())
        .ok()
        .map(|longest| (longest / 3_600_000_000 + 1) * 3_600_000_000);
    [0].into_iter().chain(short).chain([1]).chain(long.filter(|&long| long / shortest < 1_000))
}

/// Whether the loop is fair, keeps the conclusion owed, and comes back to where it was in all that the slice can tell apart.
fn goes_on_for_ever(model: &Model, stem: &Witness, round: &Witness, records: &mut usize) -> bool {
    let (problem, Some(monitor)) = (&*model.problem, model.monitor) else { return false };
    let mut observer = Observer::new(problem, monitor);
    let mut whole = replay_from_start(problem, &problem.instrumented.table, stem, |_, record| observer.see(record));
    let mut sliced = replay_from_start(problem, &model.slice.table, stem, |_, _| {});
    let (mut stays_owed, mut earlier, mut has_recurred) = (observer.owed_since.is_some(), None, false);
    for rounds in 1_usize.. {
        let (began, open, waiting) = (whole.now(), whole.state().requests.clone(), whole.backlog());
        *records = feed_within(&mut whole, round, records.saturating_sub(4), |_, record| {
            observer.see(record);
            stays_owed &= observer.owed_since.is_some();
        });
        let is_fair = whole.now() > began && open.iter().all(|request| !whole.state().is_open(request.id));
        if !stays_owed || !is_fair || whole.is_over() || *records == 0 {
            break;
        }
        feed(&mut sliced, round, |_, _| {});
        // Brent's method: the state is compared with the one at the last power of two.
        let state = Some(fingerprint(model, &sliced));
        has_recurred |= state == earlier && whole.backlog() >= waiting;
        if has_recurred && rounds >= LEAST_ROUNDS {
            return true;
        }
        if rounds.is_power_of_two() {
            earlier = state;
        }
    }
    false
}

fn fingerprint(model: &Model, machine: &Machine) -> Vec<u8> {
    let (mut real, mut encoded) = (witness::symbolic_of(model, Abstraction::PLAIN, machine), AbstractState::default());
    encoded.encode(model, Abstraction::PLAIN, &mut real, true);
    encoded.bytes
}
