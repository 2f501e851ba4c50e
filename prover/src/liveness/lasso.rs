//! Turns a fair cycle into lines that a real run can repeat for ever.

use crate::abstraction::AbstractState;
use crate::exploration::Exploration;
use crate::model::Model;
use crate::precision::Abstraction;
use crate::route::Leg;
use crate::space::Node;
use crate::verdict::Counterexample;
use crate::witness::{self, Finish, Observer, Witness, concretise, feed, replay_from_start};
use afsmc_runtime::{Machine, Record};

/// A loop is gone round at least so often, and for at most so many records.
const LEAST_ROUNDS: usize = 64;
const MOST_RECORDS: usize = 2_000_000;
/// What is added to a loop in which no time passes, in microseconds.
const PAUSES: [i64; 5] = [0, 1_000_000, 3_600_000_000, 1_000, 1];

pub(super) fn confirm(exploration: &Exploration<'_>, start: Node, cycle: &[Leg]) -> Option<Counterexample> {
    let (model, stem) = (exploration.model(), exploration.route_to(start));
    // The first round may begin with its timers at another point than all later ones.
    let cuts =
        if cycle.is_empty() { Vec::new() } else { (0..3).map(|round| stem.len() + round * cycle.len()).collect() };
    concretise(exploration, [&stem, cycle, cycle, cycle].concat(), Finish::Arrives, &cuts).into_iter().find_map(
        |parts| {
            let round = parts.get(3).cloned().unwrap_or_default();
            let stems = (1..=parts.len().min(3)).map(|count| parts[..count].concat());
            stems.flat_map(|stem| PAUSES.map(|pause| (stem.clone(), pause))).find_map(|(witness, pause)| {
                let repeated: Witness = round
                    .iter()
                    .cloned()
                    .chain((pause > 0).then(|| witness::wait_line(model.table(), pause)))
                    .collect();
                let records = goes_on_for_ever(model, &witness, &repeated);
                exploration.spend(records.unwrap_or_else(|records| records));
                records.is_ok().then_some(Counterexample { witness, repeated: Some(repeated) })
            })
        },
    )
}

/// Whether the loop is fair, keeps the conclusion owed, and comes back to where it was in all that the slice can tell apart.
/// Either way, it gives the records that it took to see.
fn goes_on_for_ever(model: &Model, stem: &Witness, round: &Witness) -> Result<usize, usize> {
    let (problem, mut records) = (&*model.problem, 0);
    let mut observer = Observer::new(problem, model.monitor.ok_or(0_usize)?);
    let mut whole = replay_from_start(problem, &problem.instrumented.table, stem, |_, record| observer.see(record));
    let mut sliced = replay_from_start(problem, &model.slice.table, stem, |_, _| {});
    let (owed_since, mut earlier, mut has_recurred) = (observer.owed_since, None, false);
    for rounds in 1_usize.. {
        let (began, open, waiting) = (whole.now(), whole.state().requests.clone(), whole.backlog());
        let mut stays_owed = owed_since.is_some();
        feed(&mut whole, round, |_, record: &Record<'_>| {
            observer.see(record);
            stays_owed &= observer.owed_since.is_some()
                && !record.outcome.is_failure() | matches!(record.cause, afsmc_runtime::Cause::Unreadable(_));
            records += 1;
        });
        let is_fair = whole.now() > began && open.iter().all(|request| !whole.state().is_open(request.id));
        if !stays_owed || !is_fair || whole.is_over() || records > MOST_RECORDS {
            break;
        }
        feed(&mut sliced, round, |_, _| {});
        // Brent's method: the state is compared with the one at the last power of two.
        let state = Some(fingerprint(model, &sliced));
        has_recurred |= state == earlier && whole.backlog() >= waiting;
        if has_recurred && rounds >= LEAST_ROUNDS {
            return Ok(records);
        }
        if rounds.is_power_of_two() {
            earlier = state;
        }
        records += 4;
    }
    Err(records)
}

fn fingerprint(model: &Model, machine: &Machine) -> Vec<u8> {
    let (mut real, mut encoded) = (witness::symbolic_of(model, Abstraction::PLAIN, machine), AbstractState::default());
    encoded.encode(model, Abstraction::PLAIN, &mut real, true);
    encoded.bytes
}
