//! Reads the JSON of an XState machine's configuration, with the meaning that XState 5 gives it.

mod actions;
mod json;
mod priority;
mod transitions;

use crate::chart::{Action, Chart, Dialect, EventId, Kind, ROOT, State, StateId, Transition, Trigger};
use crate::finding::{Findings, excerpt};
use json::{Json, Value};
use std::collections::{BTreeMap, HashMap, HashSet};

pub(crate) const HOW_TO_EXPORT: &str = "from XState, save `JSON.stringify(machine.config)`";

/// The keys of a state that are read, and then those that have no bearing on what it does.
const KEYS: [&str; 24] = [
    "id",
    "type",
    "initial",
    "history",
    "target",
    "states",
    "on",
    "after",
    "always",
    "onDone",
    "invoke",
    "entry",
    "exit",
    "context",
    "description",
    "meta",
    "tags",
    "version",
    "types",
    "schema",
    "schemas",
    "tsTypes",
    "predictableActionArguments",
    "preserveActionOrder",
];

pub(crate) fn read(name: &str, text: &str, findings: &mut Findings) -> Option<Chart> {
    let root = Json::parse(text, findings)?;
    if root.get("key").is_some() && root.get("transitions").is_some() {
        let message = "this is from `machine.toJSON()`, which leaves out `always` and the context";
        return findings.refuse(root.at, message, HOW_TO_EXPORT);
    }
    if root.entries_of("states").is_empty() {
        return findings.refuse(root.at, "the machine has no `states`", HOW_TO_EXPORT);
    }
    let mut chart = Chart::new(Dialect::XState, root.text_of("id").unwrap_or(name));
    // Our machine cannot be parallel, so it holds a state that is.
    let top = match root.text_of("type") {
        Some("parallel") => chart.add_state(ROOT, State { kind: Kind::Parallel, at: root.at, ..State::default() }),
        _ => ROOT,
    };
    let (nodes, ids, children, events, context, stubs) = Default::default();
    let mut reader = Reader { chart, findings, top, nodes, ids, children, events, context, stubs, matches: 0 };
    let id = root.text_of("id").unwrap_or("(machine)");
    reader.declare_state(top, &root, "regions", id)?;
    reader.name_states();
    reader.declare_events();
    reader.declare_context(&root);
    reader.nodes.clone().into_keys().try_for_each(|state| reader.define(state))?;
    priority::settle(&mut reader.chart, reader.findings);
    reader.finish();
    Some(reader.chart)
}

struct Reader<'a> {
    chart: Chart,
    findings: &'a mut Findings,
    /// The state that XState calls the root.
    top: StateId,
    nodes: BTreeMap<StateId, Node<'a>>,
    ids: HashMap<String, StateId>,
    /// By parent and key.
    children: HashMap<(StateId, &'a str), StateId>,
    /// By their names in the original.
    events: BTreeMap<String, EventId>,
    /// Our name and the type of each key of the context.
    context: HashMap<&'a str, (String, String)>,
    /// The `param` that stands for each named guard and delay.
    stubs: HashMap<String, String>,
    matches: usize,
}

#[derive(Clone)]
struct Node<'a> {
    json: &'a Json<'a>,
    key: &'a str,
    id: String,
}

impl Node<'_> {
    /// Each invoked actor, with its id.
    fn actors(&self) -> impl Iterator<Item = (&Json<'_>, String)> {
        let actors = self.json.items_of("invoke").iter().enumerate();
        actors
            .map(|(position, actor)| (actor, actor.text_of("id").map_or(format!("{position}.{}", self.id), Into::into)))
    }
}

/// The keys of an `invoke` that hold transitions, with the beginnings of their events' names.
const ACTOR_EVENTS: [(&str, &str); 3] =
    [("onDone", "xstate.done.actor"), ("onError", "xstate.error.actor"), ("onSnapshot", "xstate.snapshot")];

impl<'a> Reader<'a> {
    /// `path` is the id that the state has unless it gives its own.
    fn declare_state(&mut self, state: StateId, json: &'a Json<'a>, key: &'a str, path: &str) -> Option<()> {
        let id = json.text_of("id").unwrap_or(path);
        self.ids.insert(id.into(), state);
        self.nodes.insert(state, Node { json, key, id: id.into() });
        let description = json.text_of("description").unwrap_or_default().lines();
        self.chart.states[state].notes = description.map(|line| line.replace(char::is_control, " ")).collect();
        for (key, child) in json.entries_of("states") {
            let is_history = child.entries_of("states").is_empty()
                && child.flag("history").unwrap_or(child.get("history").is_some());
            let kind = match child.text_of("type").unwrap_or(if is_history { "history" } else { "atomic" }) {
                _ if !matches!(child.value, Value::Object(_)) => {
                    return self.findings.refuse(child.at, "a state is an object", "");
                }
                "history" if child.text_of("history") == Some("deep") => Kind::DeepHistory,
                "history" => Kind::History,
                "parallel" => Kind::Parallel,
                "final" => Kind::Final,
                "atomic" | "compound" => Kind::Plain,
                other => {
                    return self.findings.refuse(child.at, format!("`{}` is not a type of state", excerpt(other)), "");
                }
            };
            if !matches!(self.chart.states[state].kind, Kind::Plain | Kind::Parallel) {
                return self.findings.refuse(child.at, "a final state or a history cannot hold a state", "");
            }
            let id = self.chart.add_state(state, State { kind, at: child.at, ..State::default() });
            self.children.insert((state, key), id);
            self.declare_state(id, child, key, &format!("{path}.{key}"))?;
        }
        Some(())
    }

    /// A key that several states have gets the keys of as many ancestors before it as make it differ.
    fn name_states(&mut self) {
        let states = 1..self.chart.states.len();
        let mut wanted: Vec<String> = states.clone().map(|state| self.nodes[&state].key.into()).collect();
        for height in 1.. {
            let mut counts = HashMap::<String, usize>::new();
            wanted.iter().for_each(|name| *counts.entry(name.clone()).or_default() += 1);
            let mut has_grown = false;
            for (state, name) in states.clone().zip(&mut wanted).filter(|(_, name)| counts[&**name] > 1) {
                if let Some(outer) = self.chart.lineage(state).nth(height).filter(|&outer| outer > self.top) {
                    *name = format!("{}.{name}", self.nodes[&outer].key);
                    has_grown = true;
                }
            }
            if !has_grown {
                break;
            }
        }
        for (state, name) in states.zip(self.chart.state_names.claim_all(&wanted)) {
            if name != self.nodes[&state].key {
                let mut path: Vec<_> = self
                    .chart
                    .lineage(state)
                    .take_while(|&outer| outer > self.top)
                    .map(|outer| self.nodes[&outer].key)
                    .collect();
                path.reverse();
                self.chart.states[state].notes.push(format!("Was `{}`.", excerpt(&path.join("."))));
            }
            self.chart.states[state].name = name;
        }
    }

    fn declare_events(&mut self) {
        let mut internal = Vec::new();
        for (&state, node) in &self.nodes {
            let name = &self.chart.states[state].name;
            if state != self.top && self.chart.states[state].kind != Kind::Final && self.chart.can_finish(state) {
                internal.push((format!("xstate.done.state.{}", node.id), format!("{name}_done"), Some(state)));
            }
            for (delay, _) in node.json.entries_of("after") {
                internal.push((format!("xstate.after.{delay}.{}", node.id), format!("{name}_after_{delay}"), None));
            }
        }
        let mut named = Vec::new();
        for node in self.nodes.values() {
            named.extend(node.json.entries_of("on").iter().map(|(name, json)| (name.as_str(), json.at)));
            actions::raised_events(node.json, &mut named);
        }
        let mut seen: HashSet<&str> = internal.iter().map(|(name, ..)| name.as_str()).chain([""]).collect();
        named.retain(|(name, _)| seen.insert(name));
        let (wildcards, inputs): (Vec<_>, Vec<_>) =
            named.into_iter().partition(|(name, _)| *name == "*" || name.ends_with(".*"));
        self.chart.add_inputs(&inputs, self.findings);
        self.events.extend(inputs.iter().map(|&(name, _)| name.to_owned()).zip(0..));
        for (wildcard, at) in wildcards {
            self.events.insert(wildcard.into(), self.chart.add_stand_in(wildcard, at, self.findings));
        }
        for (original, name, finished) in internal {
            let event = self.chart.add_internal_event(&name);
            finished.into_iter().for_each(|state| self.chart.states[state].done = Some(event));
            self.events.insert(original, event);
        }
        for (actor, id) in self.nodes.values().flat_map(Node::actors) {
            let stem = actor.text_of("id").or(actor.get("src").and_then(Json::name)).unwrap_or("actor");
            for (key, prefix) in ACTOR_EVENTS.into_iter().filter(|(key, _)| actor.get(key).is_some()) {
                self.events.entry(format!("{prefix}.{id}")).or_insert_with(|| {
                    let event = self.chart.add_internal_event(&format!("{stem}_{}", key[2..].to_lowercase()));
                    // The host sends it, in the actor's place.
                    self.chart.events[event].is_internal = false;
                    event
                });
            }
        }
    }

    fn define(&mut self, state: StateId) -> Option<()> {
        let (node, kind) = (self.nodes[&state].clone(), self.chart.states[state].kind);
        for (key, value) in node.json.entries().iter().filter(|(key, _)| !KEYS.contains(&key.as_str())) {
            match key.as_str() {
                "output" | "data" => {
                    self.findings.warn(value.at, format!("`{key}` is left out"), "keep the result in a `pub var`")
                }
                _ => self.findings.error(value.at, format!("`{}` is not read, and is left out", excerpt(key)), ""),
            }
        }
        if let Some(list) = node.json.get("on").filter(|on| !matches!(on.value, Value::Object(_))) {
            return self.findings.refuse(list.at, "`on` is an object, with a key for each event", "");
        }
        self.define_initial(state, node.json)?;
        self.chart.states[state].entry = self.actions(node.json.items_of("entry"));
        self.chart.states[state].exit = self.actions(node.json.items_of("exit"));
        if matches!(kind, Kind::Plain | Kind::Parallel) {
            return self.define_transitions(state, &node);
        }
        for key in ["on", "after", "always", "invoke"] {
            // At the top level, a final state has stopped the machine before any of them.
            let is_live = kind == Kind::Final && self.chart.states[state].parent != Some(ROOT);
            if let Some(value) = node.json.get(key).filter(|value| is_live && !["{}", "[]"].contains(&value.written)) {
                self.findings.error(value.at, format!("a final state's `{key}` is left out"), "move it to the parent");
            }
        }
        Some(())
    }

    fn define_initial(&mut self, state: StateId, json: &'a Json<'a>) -> Option<()> {
        let own = &self.chart.states[state];
        if let Some(parent) = own.parent.filter(|_| own.kind.is_history()) {
            let defaults = json.items_of("target").iter().map(|target| {
                let found = target.text().and_then(|path| self.find(parent, path));
                found.filter(|&found| self.chart.is_below(found, parent)).ok_or(target)
            });
            match defaults.collect() {
                Ok(defaults) => self.chart.states[state].initial = defaults,
                Err(target) => {
                    return self.findings.refuse(target.at, "this is no state inside the history's parent", "");
                }
            }
        } else if own.kind == Kind::Plain && !own.children.is_empty() {
            let Some(initial) = json.get("initial") else {
                return self.findings.refuse(json.at, "this state has `states`, and no `initial`", "");
            };
            let key = initial.text().or(initial.text_of("target"));
            let Some(&child) = key.and_then(|key| self.children.get(&(state, key))) else {
                return self.findings.refuse(initial.at, "`initial` is not a key of this state's `states`", "");
            };
            self.chart.states[state].initial = vec![child];
            self.chart.states[state].initial_actions = self.actions(initial.items_of("actions"));
        }
        Some(())
    }

    /// A state by `#id`, or by the keys that lead to it from another.
    fn find(&self, from: StateId, path: &str) -> Option<StateId> {
        if let Some(&state) = path.strip_prefix('#').and_then(|id| self.ids.get(id)) {
            return Some(state);
        }
        let (mut keys, mut characters) = (vec![String::new()], path.chars());
        while let Some(character) = characters.next() {
            match character {
                '.' => keys.push(String::new()),
                '\\' => keys.last_mut()?.extend(characters.next()),
                _ => keys.last_mut()?.push(character),
            }
        }
        keys.iter().take_while(|key| !key.is_empty()).try_fold(from, |state, key| match key.strip_prefix('#') {
            Some(id) => self.ids.get(id).copied(),
            None => self.children.get(&(state, key.as_str())).copied(),
        })
    }

    /// XState stops when its root is done, and then runs every `exit`, the root's too.
    fn finish(&mut self) {
        let (chart, top) = (&mut self.chart, self.top);
        if top == ROOT {
            let exit: Vec<_> = std::mem::take(&mut chart.states[ROOT].exit);
            let (cancels, exit): (Vec<_>, Vec<_>) =
                exit.into_iter().partition(|action| matches!(action, Action::Cancel(_)));
            chart.states[ROOT].exit = cancels;
            for last in chart.states.iter_mut().filter(|state| state.kind == Kind::Final && state.parent == Some(ROOT))
            {
                last.exit.extend(exit.clone());
            }
        } else if chart.can_finish(top) {
            let is_done = chart.is_done(top);
            for state in top..chart.states.len() {
                if chart.lineage(state).skip(1).all(|outer| outer == ROOT || chart.states[outer].kind == Kind::Parallel)
                {
                    let eventless =
                        chart.states[state].transitions.iter_mut().filter(|own| own.trigger == Trigger::Always);
                    eventless.for_each(|transition| transition.unless(&is_done));
                }
            }
            let (last, always) =
                (chart.invent_state(ROOT, Kind::Final, "finished"), Transition::new(0, Trigger::Always));
            chart.states[last].notes.push("Every region is done.".into());
            chart.states[ROOT].transitions.push(Transition {
                guard: Some(is_done),
                targets: vec![last],
                domain: Some(ROOT),
                ..always
            });
        }
    }
}
