//! Turns the events that a machine sends to itself into timers.
//!
//! Our timers end with their state. A sent event that can outlive its state waits in a region of its own.

use crate::chart::{Action, Chart, EventId, Kind, ROOT, Send, StateId, Transition, Trigger};
use crate::finding::Findings;
use crate::names::quoted;
use std::collections::HashMap;

pub(super) fn arm(chart: &mut Chart, findings: &mut Findings) {
    let (mut sends, mut cancels) = (HashMap::<String, usize>::new(), HashMap::<String, usize>::new());
    chart.walk_actions(|action| match action {
        Action::Send(Send { id: Some(id), .. }) => *sends.entry(id.clone()).or_default() += 1,
        Action::Cancel(id) => *cancels.entry(id.clone()).or_default() += 1,
        _ => {}
    });
    let listeners = chart.listeners();
    // Events that are sent at once must keep their order, which only one queue can do.
    let is_delayed = |send: &Send| send.delay != "0s" || send.id.as_ref().is_some_and(|id| cancels.contains_key(id));
    for state in 0..chart.states.len() {
        for action in std::mem::take(&mut chart.states[state].entry) {
            let is_bound = |send: &Send| match send.id.as_ref().filter(|&id| cancels.contains_key(id)) {
                Some(id) => {
                    (sends[id], cancels[id]) == (1, 1) && chart.states[state].exit.contains(&Action::Cancel(id.clone()))
                }
                None => lasts_to_the_end(chart, state),
            };
            match action {
                Action::Send(send)
                    if is_delayed(&send) && chart.states[state].kind != Kind::Final && is_bound(&send) =>
                {
                    bind(chart, state, &send, &listeners[send.event]);
                }
                other => chart.states[state].entry.push(other),
            }
        }
    }
    let mut queues = Vec::<Queue>::new();
    chart.walk_actions(|action| {
        if let Action::Send(send) = action {
            send.id.take_if(|id| !cancels.contains_key(id));
            match queues.iter_mut().find(|queue| queue.takes(send)) {
                Some(queue) if queue.events.contains(&send.event) => {}
                Some(queue) => queue.events.push(send.event),
                None => queues.push(Queue {
                    first: send.clone(),
                    events: vec![send.event],
                    due: String::new(),
                    names: None,
                }),
            }
        }
    });
    if !queues.is_empty() {
        let parallel = make_room(chart);
        for queue in &mut queues {
            let region = queue.add_region(chart, parallel);
            let message = format!(
                "this event can outlive its state, so it waits in the new region `{}`",
                chart.states[region].name
            );
            let help = "timers that are due at the same instant may fire in another order; cancel it on exit to get a plain `after`";
            findings.warn(queue.first.at, message, help);
        }
    }
    replace_sends(chart, &queues);
}

/// Whether the state is left only for a final state that ends the run.
fn lasts_to_the_end(chart: &Chart, state: StateId) -> bool {
    let ends_run =
        |&target: &StateId| chart.states[target].kind == Kind::Final && chart.states[target].parent == Some(ROOT);
    chart.transitions().all(|(_, transition)| {
        transition.domain.is_none_or(|domain| !chart.is_below(state, domain)) || transition.targets.iter().all(ends_run)
    })
}

/// Makes a send into an `after` of the state whose entry has it.
fn bind(chart: &mut Chart, state: StateId, send: &Send, listeners: &[(StateId, usize)]) {
    let own = &chart.states[state];
    let is_private = listeners.iter().enumerate().all(|(rank, &(source, position))| {
        let transition = &chart.states[source].transitions[position];
        // Each `after` is a timer of its own, so one that is taken must stop those that follow.
        let stops_others = transition.domain.is_some_and(|domain| domain != state) || rank + 1 == listeners.len();
        source == state && transition.events().len() == 1 && stops_others
    });
    let after = Trigger::After(send.delay.clone());
    if chart.events[send.event].is_internal && is_private {
        listeners.iter().for_each(|&(_, position)| chart.states[state].transitions[position].trigger = after.clone());
    } else {
        let timer = Transition { actions: vec![Action::Raise(send.event)], ..Transition::new(own.at, after) };
        chart.states[state].transitions.push(timer);
    }
    chart.states[state].exit.retain(|action| !matches!(action, Action::Cancel(id) if send.id.as_ref() == Some(id)));
}

/// The sends with one delay and one id, which therefore come due in the order in which they were made.
struct Queue {
    first: Send,
    events: Vec<EventId>,
    /// The `var` with their deadlines.
    due: String,
    /// The `var` with their events' names, where there are several.
    names: Option<String>,
}

impl Queue {
    fn takes(&self, send: &Send) -> bool {
        (&self.first.delay, &self.first.id) == (&send.delay, &send.id)
    }

    fn vars(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.due).chain(&self.names)
    }

    fn add_region(&mut self, chart: &mut Chart, parallel: StateId) -> StateId {
        let stem = if let [only] = self.events[..] { chart.events[only].name.clone() } else { "sent".into() };
        let note = "When the events that the machine has sent to itself are due.";
        self.due = chart.add_value(note, "var", &format!("{stem}_due"), ": list<duration> = []");
        self.names = (self.events.len() > 1)
            .then(|| chart.add_value("Their names.", "var", &format!("{stem}_events"), ": list<text> = []"));
        let mut deliver = vec![match &self.names {
            None => Action::Raise(self.first.event),
            Some(names) => {
                let branch = |&event: &EventId| {
                    (format!("{names}[0] == {}", quoted(&chart.events[event].name)), vec![Action::Raise(event)])
                };
                Action::If(self.events.iter().map(branch).collect(), Vec::new())
            }
        }];
        deliver.extend(self.vars().map(|var| Action::Assign(var.clone(), format!("{var}[1..]"))));
        let (due, region) = (&self.due, chart.invent_state(parallel, Kind::Plain, &format!("{stem}_timer")));
        if self.first.id.is_some() {
            // The event that the timer was started for may have been withdrawn since.
            deliver = vec![Action::when(format!("len({due}) > 0 and {due}[0] <= now"), deliver)];
        }
        let [idle, waiting] =
            ["idle", "waiting"].map(|name| chart.invent_state(region, Kind::Plain, &format!("{stem}_{name}")));
        let to =
            |target, trigger| Transition { targets: vec![target], domain: Some(region), ..Transition::new(0, trigger) };
        let start = Transition { guard: Some(format!("len({due}) > 0")), ..to(waiting, Trigger::Always) };
        let delay = format!("if len({due}) > 0 {{ {due}[0] - now }} else {{ 0s }}");
        let delay = if self.first.id.is_some() { delay } else { format!("{due}[0] - now") };
        chart.states[idle].transitions.push(start);
        chart.states[waiting].transitions.push(Transition { actions: deliver, ..to(idle, Trigger::After(delay)) });
        region
    }
}

/// Moves all but the machine's final states into one region of a new parallel state, which it gives.
fn make_room(chart: &mut Chart) -> StateId {
    chart.states[ROOT].initial = chart.default_targets(ROOT);
    let children = std::mem::take(&mut chart.states[ROOT].children);
    let (finals, others): (Vec<_>, _) =
        children.into_iter().partition(|&child| chart.states[child].kind == Kind::Final);
    let parallel = chart.invent_state(ROOT, Kind::Parallel, "running");
    let main = chart.invent_state(parallel, Kind::Plain, "main");
    chart.adopt(main, others);
    chart.states[main].transitions = std::mem::take(&mut chart.states[ROOT].transitions);
    for transition in &mut chart.states[main].transitions {
        if !transition.targets.iter().any(|target| finals.contains(target)) {
            transition.domain = transition.domain.map(|_| main);
        }
    }
    chart.adopt(ROOT, finals);
    parallel
}

fn replace_sends(chart: &mut Chart, queues: &[Queue]) {
    let event_names: Vec<_> = chart.events.iter().map(|event| quoted(&event.name)).collect();
    let replaced = |action: Action| match action {
        Action::Send(send) => {
            let due = if send.delay == "0s" { "now".into() } else { format!("now + {}", send.delay) };
            let vars = queues.iter().filter(|queue| queue.takes(&send)).flat_map(Queue::vars);
            let items = vars.zip([&due, &event_names[send.event]]);
            items.map(|(var, item)| Action::Assign(var.clone(), format!("{var} + [{item}]"))).collect()
        }
        Action::Cancel(id) => {
            let vars = queues.iter().filter(|queue| queue.first.id.as_ref() == Some(&id)).flat_map(Queue::vars);
            vars.map(|var| Action::Assign(var.clone(), "[]".into())).collect()
        }
        other => vec![other],
    };
    let replace = |block: &mut Vec<Action>| *block = block.drain(..).flat_map(&replaced).collect();
    chart.walk_actions(|action| {
        if let Action::If(branches, otherwise) = action {
            branches.iter_mut().map(|(_, block)| block).chain([otherwise]).for_each(replace);
        }
    });
    for state in &mut chart.states {
        let blocks = state.transitions.iter_mut().map(|transition| &mut transition.actions);
        blocks.chain([&mut state.entry, &mut state.exit]).for_each(replace);
    }
}
