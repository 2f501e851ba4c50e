//! Explores a small machine by trying every input line in every state, and knows nothing of the prover.
//!
//! Each line is given to a run that has just been stopped and resumed. Every other one is stopped after its first step too.

use afsmc_runtime::json::Line;
use afsmc_runtime::table::{Parts, PropertyKind};
use afsmc_runtime::{
    CallReply, Callee, Cause, FaultKind, HandlerId, Listener, Machine, Outcome, PropertyId, Record, StateId, Suspended,
    Table,
};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

/// A state with more deferred inputs than this is left out.
const MOST_DEFERRED: usize = 2;
/// No comparison tells longer times apart, in microseconds.
const LONGEST: i64 = 8;

/// What is true of the runs that were tried. Invariants undo no step, so that each property is judged on its own.
#[derive(Debug, Default)]
pub(super) struct Truth {
    /// Every run was tried.
    pub(super) is_complete: bool,
    /// The codes of the faults that some run has, and the fewest lines that lead to one or break an invariant.
    pub(super) faults: BTreeSet<&'static str>,
    pub(super) fewest_lines_to_a_fault: Option<usize>,
    pub(super) entered: BTreeSet<StateId>,
    pub(super) taken: BTreeSet<HandlerId>,
    /// Whether each property holds, as far as these runs tell.
    pub(super) holds: BTreeMap<PropertyId, bool>,
    /// The properties whose condition some run makes hold.
    pub(super) met: BTreeSet<PropertyId>,
    pub(super) has_dead_end: bool,
    pub(super) has_probe_loop: bool,
}

/// What one record showed: the time since its line began, and a bit for each property's premise and condition.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Sample {
    elapsed: i64,
    is_step: bool,
    premises: u32,
    conditions: u32,
}

#[derive(PartialEq, Eq, Hash)]
struct Edge {
    to: usize,
    samples: Vec<Sample>,
    is_answer: bool,
    /// The states whose question it has closed.
    closed: Vec<StateId>,
}

/// Every line that the random machines can tell apart.
pub(super) fn all_lines() -> Vec<String> {
    let mut lines = vec![r#"{"event":"a"}"#.to_owned(), "unreadable".into(), r#"{"wait":"1us"}"#.into()];
    lines.extend(["X", "Y", "Z"].map(|k| format!(r#"{{"event":"b","k":"{k}"}}"#)));
    lines.push(r#"{"event":"d"}"#.into());
    lines.extend((0..=11).flat_map(|n| (-1..=1).map(move |m| format!(r#"{{"event":"c","n":{n},"m":{m}}}"#))));
    lines.extend(["p", "q"].map(|probe| format!(r#"{{"answer":"{probe}","error":"failed"}}"#)));
    lines.extend(["", "x"].map(|text| format!(r#"{{"answer":"q","text":"{text}"}}"#)));
    lines.extend([r#"{"reply":"get","error":"failed"}"#.into(), r#"{"answer":"v","value":null}"#.into()]);
    for value in 0..=2 {
        lines.push(format!(r#"{{"reply":"get","value":{value}}}"#));
        lines.extend(
            [0.5, 0.8].map(|confidence| format!(r#"{{"answer":"v","value":{value},"confidence":{confidence}}}"#)),
        );
    }
    for choice in ["yes", "no"] {
        for (confidence, entropy) in [0.1, 0.5, 0.8, 0.95]
            .into_iter()
            .flat_map(|confidence| [0.1, 0.3, 0.6].map(|entropy| (confidence, entropy)))
        {
            lines
                .push(format!(r#"{{"answer":"p","choice":"{choice}","confidence":{confidence},"entropy":{entropy}}}"#));
        }
    }
    lines
}

pub(super) fn without_invariants(table: &Table) -> Arc<Table> {
    Arc::new(Table::new(Parts { properties: Default::default(), ..(**table).clone() }).unwrap())
}

/// The same run, stopped and resumed on a table with the same ids.
pub(super) fn resumed(machine: &Machine, table: &Arc<Table>) -> Machine {
    let mut deferred: Vec<_> = machine.deferred_by_event().flat_map(|(_, queue)| queue).cloned().collect();
    deferred.sort_by_key(|input| input.step);
    Machine::resume(
        table.clone(),
        Suspended {
            state: machine.state().clone(),
            deferred,
            calls: machine.open_calls().to_vec(),
            steps: machine.steps(),
            halted: machine.is_halted(),
        },
    )
}

pub(super) fn sample(table: &Table, record: &Record<'_>, began: i64) -> Sample {
    let bits = |pick: fn(&mut dyn Iterator<Item = afsmc_runtime::ExprId>) -> Option<afsmc_runtime::ExprId>| {
        table.properties.iter().rev().fold(0, |bits, property| {
            bits << 1 | u32::from(record.holds(pick(&mut property.exprs()).unwrap()) == Ok(true))
        })
    };
    Sample {
        elapsed: record.time() - began,
        is_step: record.is_step(),
        premises: bits(|exprs| exprs.next()),
        conditions: bits(|exprs| exprs.last()),
    }
}

/// Follows a `leadsto` through a line. Gives for how long its conclusion is then owed, whether it was paid on the way,
/// and the longest that it has been owed.
pub(super) fn owe(mut age: Option<i64>, samples: &[Sample], property: usize) -> (Option<i64>, bool, i64) {
    let (mut is_paid, mut longest, mut last) = (false, 0, 0);
    for sample in samples {
        age = age.map(|age| age + sample.elapsed - last);
        (longest, last) = (longest.max(age.unwrap_or(0)), sample.elapsed);
        if sample.is_step {
            let pays = sample.conditions >> property & 1 == 1;
            (age, is_paid) =
                (age.or((sample.premises >> property & 1 == 1).then_some(0)).filter(|_| !pays), is_paid || pays);
        }
    }
    (age, is_paid, longest)
}

fn key(machine: &Machine, reads_now: bool) -> Vec<i64> {
    let (state, now, id) = (machine.state(), machine.now(), |state: StateId| afsmc_runtime::Id::index(state) as i64);
    let mut key = vec![machine.is_over().into(), if reads_now { now.min(LONGEST) } else { 0 }];
    key.extend(state.active.iter().map(|&state| id(state)).chain([-1]));
    key.extend(state.history.iter().flat_map(|states| states.iter().map(|&state| id(state)).chain([-1])));
    for (var, value) in machine.table().vars.iter().zip(state.vars.iter()) {
        key.push(if var.name != "t" {
            value.as_whole().unwrap()
        } else if reads_now {
            (now - value.as_whole().unwrap()).min(LONGEST)
        } else {
            0
        });
    }
    key.extend(
        state
            .timers
            .iter()
            .flat_map(|timer| {
                [afsmc_runtime::Id::index(timer.handler) as i64, timer.deadline.as_whole().unwrap() - now]
            })
            .chain([-1]),
    );
    key.extend(state.requests.iter().map(|request| id(request.state)).collect::<BTreeSet<_>>().into_iter().chain([-1]));
    let mut deferred: Vec<_> = machine.deferred_by_event().flat_map(|(_, queue)| queue).collect();
    deferred.sort_by_key(|input| input.step);
    key.extend(deferred.iter().flat_map(|input| {
        input.args.iter().filter_map(|arg| arg.as_whole()).chain([-2 - afsmc_runtime::Id::index(input.event) as i64])
    }));
    key
}

/// Hears records, and may give up after the first.
struct Ear<'a> {
    table: &'a Table,
    truth: &'a mut Truth,
    samples: Vec<Sample>,
    began: i64,
    depth: usize,
    gives_up: bool,
    is_handled: bool,
    is_answered: bool,
}

impl Listener for Ear<'_> {
    fn record(&mut self, record: &Record<'_>) {
        let sample = sample(self.table, record, self.began);
        let breaks = |(position, property): (usize, &afsmc_runtime::table::Property)| {
            property.kind == PropertyKind::Invariant && sample.conditions >> position & 1 == 0
        };
        let fault = match record.outcome {
            Outcome::Fault(fault) if matches!(fault.kind, FaultKind::Endless(_)) => Some("endless-step"),
            Outcome::Fault(_) => Some("out-of-range"),
            _ => {
                (sample.is_step && self.table.properties.iter().enumerate().any(breaks)).then_some("invariant-violated")
            }
        };
        self.truth.faults.extend(fault);
        self.truth.fewest_lines_to_a_fault = self.truth.fewest_lines_to_a_fault.or(fault.map(|_| self.depth));
        self.truth.entered.extend(record.report.entered.iter().filter(|_| !record.outcome.is_failure()));
        self.truth.taken.extend(record.transitions().iter().map(|taken| taken.handler));
        self.is_answered |=
            *record.outcome == Outcome::Handled && matches!(record.cause, Cause::Answer(..) | Cause::Reply(..));
        self.is_handled |= *record.outcome == Outcome::Handled && !matches!(record.cause, Cause::Wait(_));
        self.samples.extend((sample.is_step || matches!(record.cause, Cause::Wait(_))).then_some(sample));
    }

    fn is_listening(&self) -> bool {
        !self.gives_up || self.samples.is_empty()
    }
}

/// From the start, or from a run of a table with the same ids. It stops at so many states.
pub(super) fn explore(table: &Table, from: Option<&Machine>, most_states: usize) -> Truth {
    let (lenient, mut truth) = (without_invariants(table), Truth { is_complete: true, ..Truth::default() });
    let reads_now = table.exprs.iter().any(|typed| typed.expr == afsmc_runtime::table::Expr::Now);
    let lines: Vec<Option<Line>> = all_lines().iter().map(|line| Line::parse(table, line).ok()).collect();
    let mut ear = Ear {
        table,
        truth: &mut truth,
        samples: Vec::new(),
        began: from.map_or(0, Machine::now),
        depth: 0,
        gives_up: false,
        is_handled: false,
        is_answered: false,
    };
    let mut start =
        from.map_or_else(|| Machine::start(lenient.clone(), &mut ear), |machine| resumed(machine, &lenient));
    let at_first = |property: &afsmc_runtime::table::Property| {
        table.evaluate(start.state(), property.expr, Default::default()) == Ok(true.into()) && from.is_some()
    };
    let held_at_first =
        table.properties.iter().rev().fold(0, |bits, property| bits << 1 | u32::from(at_first(property)));
    start.take_due(0, &mut ear);
    let opening = std::mem::take(&mut ear.samples);
    let mut numbers = HashMap::from([(key(&start, reads_now), 0)]);
    let (mut states, mut edges) =
        (Vec::from_iter((!start.state().active.is_empty()).then_some((start, 0))), Vec::<HashSet<Edge>>::new());
    while let Some((machine, depth)) = states.get(edges.len()).cloned() {
        // An endless step is slow to take, so one is enough.
        if edges.len() == most_states || ear.truth.faults.contains("endless-step") {
            ear.truth.is_complete = false;
            break;
        }
        let (mut out, open) = (HashSet::new(), machine.state().requests.clone());
        let lines = lines.iter().filter(|_| !machine.is_over()).flat_map(|line| match line {
            Some(Line::Answer { probe, answer, .. }) => {
                let askers = open.iter().filter(|request| table.probe_of(request.state) == Some(*probe));
                askers
                    .map(|request| {
                        Some(Line::Answer { probe: *probe, state: Some(request.state), answer: answer.clone() })
                    })
                    .collect()
            }
            Some(Line::Reply(reply @ CallReply { to: Callee::Op(op, _), .. })) => {
                let callers = open.iter().filter(|request| table.op_of(request.state) == Some(*op));
                callers
                    .map(|request| {
                        Some(Line::Reply(CallReply { to: Callee::Op(*op, Some(request.state)), ..reply.clone() }))
                    })
                    .collect()
            }
            other => vec![other.clone()],
        });
        let stopped = resumed(&machine, &lenient);
        (ear.began, ear.depth, ear.is_handled) = (machine.now(), depth + 1, false);
        for (position, line) in lines.enumerate() {
            let mut next = stopped.clone();
            ear.is_answered = false;
            ear.gives_up = (position + edges.len()) % 2 == 0;
            match &line {
                Some(line) => next.apply(1, line, &mut ear),
                None => next.feed(1, "unreadable", &mut ear),
            }
            ear.gives_up = false;
            next.take_due(1, &mut ear);
            let samples = std::mem::take(&mut ear.samples);
            if next.backlog() > MOST_DEFERRED.max(machine.backlog()) || ear.truth.faults.contains("endless-step") {
                ear.truth.is_complete = false;
                continue;
            }
            let closed =
                open.iter().filter(|request| !next.state().is_open(request.id)).map(|request| request.state).collect();
            let to = *numbers.entry(key(&next, reads_now)).or_insert(states.len());
            states.extend((to == states.len()).then_some((next, depth + 1)));
            out.insert(Edge { to, samples, closed, is_answer: ear.is_answered });
        }
        let waits_on =
            out.iter().any(|edge| edge.to != edges.len() && edge.samples.iter().any(|sample| sample.elapsed > 0));
        ear.truth.has_dead_end |=
            !(ear.is_handled || machine.is_over() || !machine.state().timers.is_empty() || waits_on);
        edges.push(out);
    }
    edges.resize_with(states.len(), HashSet::new);
    let graph = Graph { machines: states.into_iter().map(|(machine, _)| machine).collect(), edges, opening };
    graph.judge(table, held_at_first, &mut truth);
    truth
}

struct Graph {
    machines: Vec<Machine>,
    edges: Vec<HashSet<Edge>>,
    /// What came before the first line.
    opening: Vec<Sample>,
}

fn fixed_point(mut set: Vec<bool>, joins: &dyn Fn(usize, &[bool]) -> bool) -> Vec<bool> {
    while (0..set.len()).rev().fold(false, |has_grown, state| {
        (!set[state] && joins(state, &set) && !std::mem::replace(&mut set[state], true)) | has_grown
    }) {}
    set
}

impl Graph {
    fn judge(&self, table: &Table, held_at_first: u32, truth: &mut Truth) {
        let stops_asking = fixed_point(vec![false; self.edges.len()], &|state, stops| {
            self.edges[state].iter().all(|edge| !edge.is_answer || stops[edge.to])
        });
        truth.has_probe_loop = stops_asking.contains(&false);
        let samples = || self.edges.iter().flatten().flat_map(|edge| &edge.samples).chain(&self.opening);
        for (position, (id, property)) in table.properties.entries().enumerate() {
            let holds = |sample: &Sample| sample.conditions >> position & 1 == 1;
            let is_met = samples().any(holds) || held_at_first >> position & 1 == 1;
            truth.met.extend(is_met.then_some(id));
            // What only the runs that were left out could overturn is known only if there are none.
            let (is_true, is_sure) = match property.kind {
                PropertyKind::Invariant => (samples().all(|sample| !sample.is_step || holds(sample)), false),
                PropertyKind::Reachable => (is_met, true),
                PropertyKind::LeadsTo { within, .. } => (self.leads_to(position, within), false),
                PropertyKind::Recoverable if truth.is_complete => {
                    let is_there = |machine: &Machine| {
                        table.evaluate(machine.state(), property.expr, Default::default()) == Ok(true.into())
                    };
                    let can_get_there = fixed_point(self.machines.iter().map(is_there).collect(), &|state, can| {
                        self.edges[state].iter().any(|edge| can[edge.to] || edge.samples.iter().any(holds))
                    });
                    (!can_get_there.contains(&false), true)
                }
                PropertyKind::Recoverable => continue,
            };
            truth.holds.extend((truth.is_complete || is_true == is_sure).then_some((id, is_true)));
        }
    }

    fn leads_to(&self, property: usize, within: Option<i64>) -> bool {
        let first = (0, owe(None, &self.opening, property).0);
        let (mut seen, mut pending) =
            (HashSet::from([first]), Vec::from_iter((!self.edges.is_empty()).then_some(first)));
        let mut owing: Vec<(usize, &Edge)> = Vec::new();
        while let Some((state, age)) = pending.pop() {
            if age.is_some() && self.machines[state].is_over() {
                return false;
            }
            for edge in &self.edges[state] {
                let (later, is_paid, longest) = owe(age, &edge.samples, property);
                if within.is_some_and(|bound| longest > bound) {
                    return false;
                }
                owing.extend((age.is_some() && !is_paid).then_some((state, edge)));
                let next = (edge.to, later.map(|age| if within.is_some() { age } else { 0 }));
                pending.extend(seen.insert(next).then_some(next));
            }
        }
        within.is_some() || !self.has_fair_loop(&owing)
    }

    /// Whether some run keeps to these edges, lets time pass again and again, and leaves no question open for good.
    fn has_fair_loop(&self, edges: &[(usize, &Edge)]) -> bool {
        let askers: BTreeSet<StateId> =
            self.machines.iter().flat_map(|machine| &machine.state().requests).map(|request| request.state).collect();
        let mut alive = vec![true; self.edges.len()];
        let mut out = vec![Vec::new(); alive.len()];
        edges.iter().for_each(|&(from, edge)| out[from].push(edge));
        loop {
            let before = alive.clone();
            for asker in askers.iter().map(Some).chain([None]) {
                let is_fair = |from: usize, edge: &Edge| match asker {
                    Some(asker) => {
                        edge.closed.contains(asker)
                            || self.machines[from].state().requests.iter().all(|request| request.state != *asker)
                    }
                    None => edge.samples.iter().any(|sample| sample.elapsed > 0),
                };
                alive = fixed_point(vec![false; alive.len()], &|from, leads| {
                    alive[from]
                        && out[from].iter().any(|edge| alive[edge.to] && (leads[edge.to] || is_fair(from, edge)))
                });
            }
            if alive == before {
                return alive.contains(&true);
            }
        }
    }
}
