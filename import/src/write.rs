//! Prints a lowered chart. The formatter does the indenting.

use crate::chart::{Action, Chart, Event, Kind, ROOT, StateId, Transition, Trigger};

/// How many characters of event names go on one line.
const WIDEST_LIST: usize = 90;

pub(crate) fn source(chart: &Chart) -> String {
    let mut writer = Writer { chart, text: String::new() };
    writer.notes(ROOT);
    writer.line(format!("machine {}\n", chart.states[ROOT].name));
    writer.events();
    writer.line("");
    for (name, fields) in &chart.ops {
        writer.line(format!("op {}", signature(name, fields.iter().map(|(name, ty)| (name, ty)))));
    }
    writer.line("");
    chart.values.iter().for_each(|value| writer.line(value));
    writer.line("");
    writer.body(ROOT);
    writer.text
}

struct Writer<'a> {
    chart: &'a Chart,
    text: String,
}

fn signature<'a>(name: &str, fields: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    let fields: Vec<_> = fields.map(|(name, ty)| format!("{name}: {ty}")).collect();
    if fields.is_empty() { name.into() } else { format!("{name}({})", fields.join(", ")) }
}

impl Writer<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([line.as_ref(), "\n"]);
    }

    fn notes(&mut self, state: StateId) {
        self.chart.states[state].notes.iter().for_each(|note| self.line(format!("/// {note}")));
    }

    fn events(&mut self) {
        let mut is_used = vec![false; self.chart.events.len()];
        self.chart.transitions().flat_map(|(_, own)| own.events()).for_each(|&event| is_used[event] = true);
        let events = self.chart.events.iter().zip(is_used).filter(|(event, is_used)| *is_used || !event.is_internal);
        let is_bare = |event: &&Event| event.note.is_none() && event.fields.is_empty() && !event.is_internal;
        let (bare, others): (Vec<_>, Vec<_>) = events.map(|(event, _)| event).partition(is_bare);
        let mut width = 0;
        let fits = |_: &&Event, next: &&Event| {
            width = if width > WIDEST_LIST { 0 } else { width + next.name.len() + 2 };
            width > 0
        };
        for row in bare.chunk_by(fits) {
            self.line(format!("event {}", row.iter().map(|event| &*event.name).collect::<Vec<_>>().join(", ")));
        }
        for event in others {
            event.note.iter().for_each(|note| self.line(format!("/// {note}")));
            let keyword = if event.is_internal { "internal event" } else { "event" };
            self.line(format!("{keyword} {}", signature(&event.name, event.fields.iter())));
        }
    }

    fn names(&self, states: &[StateId], prefix: &str) -> String {
        states.iter().map(|&id| format!("{prefix}{}", self.chart.states[id].name)).collect::<Vec<_>>().join(", ")
    }

    fn state(&mut self, id: StateId) {
        let state = &self.chart.states[id];
        let keyword = match state.kind {
            Kind::Parallel if !state.children.is_empty() => "parallel",
            Kind::Plain | Kind::Parallel => "state",
            Kind::Final => "final",
            Kind::History => "history",
            Kind::DeepHistory => "deep history",
        };
        self.notes(id);
        self.text += &format!("{keyword} {}", state.name);
        if state.kind.is_history() && !state.initial.is_empty() {
            self.line(format!(" -> {}", self.names(&state.initial, "")));
        } else if self.is_bare(id) {
            self.line("");
        } else {
            self.line(" {");
            self.body(id);
            self.line("}");
        }
    }

    fn is_bare(&self, id: StateId) -> bool {
        let state = &self.chart.states[id];
        state.children.is_empty() && state.transitions.is_empty() && state.entry.is_empty() && state.exit.is_empty()
    }

    fn body(&mut self, id: StateId) {
        let (state, start) = (&self.chart.states[id], self.text.len());
        if !state.initial.is_empty() && !self.chart.substates(id).take(1).eq(state.initial.iter().copied()) {
            self.line(format!("initial {}", self.names(&state.initial, "")));
        }
        for (keyword, actions) in [("entry", &state.entry), ("exit", &state.exit)] {
            if !actions.is_empty() {
                self.line(format!("{keyword} {}", self.block(actions)));
            }
        }
        state.transitions.iter().for_each(|transition| self.transition(id, transition));
        let mut was_bare = false;
        for &child in &state.children {
            if self.text.len() > start && !(was_bare && self.is_bare(child)) {
                self.line("");
            }
            was_bare = self.is_bare(child);
            self.state(child);
        }
    }

    fn transition(&mut self, source: StateId, transition: &Transition) {
        let mut line = match &transition.trigger {
            Trigger::On(events) => {
                let names: Vec<_> = events.iter().map(|&event| &*self.chart.events[event].name).collect();
                format!("on {}", names.join(", "))
            }
            Trigger::Done => "on done".into(),
            Trigger::After(delay) => format!("after {delay}"),
            Trigger::Always => "always".into(),
        };
        line.extend(transition.guard.iter().map(|guard| format!(" if {guard}")));
        if let Some(domain) = transition.domain {
            let stays_inside = domain == source && source != ROOT;
            line += &format!(" -> {}", self.names(&transition.targets, if stays_inside { "." } else { "" }));
        }
        if !transition.actions.is_empty() || transition.targets.is_empty() {
            line += &format!(" {}", self.block(&transition.actions));
        }
        self.line(line);
    }

    fn block(&self, actions: &[Action]) -> String {
        match actions {
            [] => "{}".into(),
            [only @ (Action::Assign(..) | Action::Do(_) | Action::Raise(_))] => format!("{{ {} }}", self.action(only)),
            _ => format!("{{\n{}}}", actions.iter().map(|action| self.action(action) + "\n").collect::<String>()),
        }
    }

    fn action(&self, action: &Action) -> String {
        match action {
            Action::Assign(name, value) => format!("{name} = {value}"),
            Action::Do(call) => format!("do {call}"),
            Action::Raise(event) => format!("raise {}", self.chart.events[*event].name),
            Action::If(branches, otherwise) => {
                let branches =
                    branches.iter().map(|(condition, block)| format!("if {condition} {}", self.block(block)));
                let otherwise = (!otherwise.is_empty()).then(|| self.block(otherwise));
                branches.chain(otherwise).collect::<Vec<_>>().join(" else ")
            }
            Action::Comment(text) => format!("// {text}"),
            Action::Send(_) | Action::Cancel(_) => unreachable!("`lower::timers` replaces these"),
        }
    }
}
