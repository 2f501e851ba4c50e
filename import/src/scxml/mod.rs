//! Reads SCXML, as the W3C's recommendation of 2015 defines it.

mod content;
mod data;
mod script;

use crate::chart::{
    Chart, Dialect, EventId, Kind, MAX_MATCHES, MAX_NESTING, ROOT, State, StateId, Transition, Trigger,
};
use crate::finding::{Findings, excerpt};
use data::Scope;
use roxmltree::{Document, Node, ParsingOptions};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

const NAMESPACE: &str = "http://www.w3.org/2005/07/scxml";
/// The most elements and pieces of text.
const MAX_NODES: u32 = 400_000;
/// The XML parser calls itself for each level, and nothing but the number of nodes limits those.
const STACK_BYTES: usize = 1024 * MAX_NODES as usize;

pub(crate) fn read(name: &str, text: &str, findings: &mut Findings) -> Option<Chart> {
    let parse = || {
        let options = ParsingOptions { allow_dtd: true, nodes_limit: MAX_NODES, ..ParsingOptions::default() };
        Document::parse_with_options(text.trim_start(), options)
    };
    let parsed = std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, parse).ok()?.join().ok()
    });
    let offset = text.len() - text.trim_start().len();
    let document = match parsed {
        Some(Ok(document)) => document,
        Some(Err(roxmltree::Error::NodesLimitReached)) => {
            return findings.refuse(0, format!("the file has more than {MAX_NODES} elements and texts"), "");
        }
        Some(Err(error)) => {
            let (line, column) = (error.pos().row as usize, error.pos().col as usize);
            let start = offset + text[offset..].split_inclusive('\n').take(line - 1).map(str::len).sum::<usize>();
            let at = text[start..].char_indices().nth(column - 1).map_or(text.len(), |(within, _)| start + within);
            let cause = error.to_string().replace(&format!(" at {}", error.pos()), "");
            return findings.refuse(at, format!("this is not XML: {}", excerpt(&cause)), "");
        }
        None => return findings.refuse(0, "there is not enough memory to read the file", ""),
    };
    let root = document.root_element();
    let chart = Chart::new(Dialect::Scxml, root.attribute("name").unwrap_or(name));
    let (ids, events, scope, stubs) = Default::default();
    let mut reader = Reader { chart, findings, offset, nodes: vec![root], ids, events, scope, stubs, matches: 0 };
    reader.document(root)?;
    Some(reader.chart)
}

struct Reader<'a> {
    chart: Chart,
    findings: &'a mut Findings,
    /// The bytes before the document.
    offset: usize,
    /// Each state's element.
    nodes: Vec<Node<'a, 'a>>,
    ids: HashMap<&'a str, StateId>,
    /// By their names in the original.
    events: BTreeMap<String, EventId>,
    scope: Scope,
    /// The `param` that stands for each condition that could not be translated.
    stubs: HashMap<&'a str, String>,
    matches: usize,
}

/// An element's name, if it is one of SCXML's. Files without the namespace are common.
fn tag<'a>(node: Node<'a, '_>) -> Option<&'a str> {
    let name = node.tag_name();
    (node.is_element() && name.namespace().is_none_or(|own| own == NAMESPACE)).then(|| name.name())
}

fn children<'a>(node: Node<'a, 'a>, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children().filter(move |&child| tag(child) == Some(name))
}

/// The elements inside one, without the documents that they hold as data.
fn elements<'a>(node: Node<'a, 'a>, all: &mut Vec<Node<'a, 'a>>, depth: usize) -> Result<(), Node<'a, 'a>> {
    for child in node.children().filter(|&child| tag(child).is_some()) {
        all.push(child);
        if depth > MAX_NESTING {
            return Err(child);
        } else if !matches!(tag(child), Some("invoke" | "content" | "data" | "assign")) {
            elements(child, all, depth + 1)?;
        }
    }
    Ok(())
}

/// `a`, `a.` and `a.*` all take `a` and the events whose names go on after a dot. For `*` it is empty.
fn prefix(descriptor: &str) -> &str {
    descriptor.trim_end_matches('*').trim_end_matches('.')
}

impl<'a> Reader<'a> {
    fn at(&self, node: Node) -> usize {
        self.offset + node.range().start
    }

    fn document(&mut self, root: Node<'a, 'a>) -> Option<()> {
        if tag(root) != Some("scxml") {
            return self.findings.refuse(self.at(root), "the outermost element is not SCXML's `<scxml>`", "");
        }
        let mut all = Vec::new();
        if let Err(deepest) = elements(root, &mut all, 1) {
            return self.findings.refuse(self.at(deepest), format!("elements nest more than {MAX_NESTING} deep"), "");
        }
        self.declare_states(ROOT)?;
        if self.chart.substates(ROOT).next().is_none() {
            return self.findings.refuse(self.at(root), "the document has no state", "");
        }
        self.name_states();
        self.declare_events(&all);
        self.declare_data(root, &all);
        (0..self.nodes.len()).try_for_each(|state| self.define(state))?;
        self.check_raised_data();
        Some(())
    }

    fn declare_states(&mut self, parent: StateId) -> Option<()> {
        for node in self.nodes[parent].children() {
            let kind = match tag(node) {
                Some("state") => Kind::Plain,
                Some("parallel") => Kind::Parallel,
                Some("final") => Kind::Final,
                Some("history") if node.attribute("type") == Some("deep") => Kind::DeepHistory,
                Some("history") => Kind::History,
                _ => continue,
            };
            if !matches!(self.chart.states[parent].kind, Kind::Plain | Kind::Parallel) {
                return self.findings.refuse(self.at(node), "a `<final>` or a `<history>` cannot hold a state", "");
            }
            let id = self.chart.add_state(parent, State { kind, at: self.at(node), ..State::default() });
            self.nodes.push(node);
            if let Some(repeated) = node.attribute("id").filter(|&own| self.ids.insert(own, id).is_some()) {
                return self.findings.refuse(
                    self.at(node),
                    format!("two states have the id `{}`", excerpt(repeated)),
                    "",
                );
            }
            self.declare_states(id)?;
        }
        Some(())
    }

    fn name_states(&mut self) {
        // The space makes sure that a state without an id takes no other's name.
        let ids: Vec<_> = self.nodes[1..].iter().map(|node| node.attribute("id").unwrap_or(" unnamed")).collect();
        for ((state, name), id) in
            self.chart.states[1..].iter_mut().zip(self.chart.state_names.claim_all(&ids)).zip(ids)
        {
            state.notes.extend((name != id && self.ids.contains_key(id)).then(|| format!("Was `{}`.", excerpt(id))));
            self.scope.states.insert(id.into(), name.clone());
            state.name = name;
        }
    }

    fn declare_events(&mut self, all: &[Node<'a, 'a>]) {
        let finishing = (1..self.nodes.len()).filter(|&id| self.chart.states[id].kind != Kind::Final);
        let done_name = |id: StateId| {
            format!("done.state.{}", self.nodes[id].attribute("id").unwrap_or(&self.chart.states[id].name))
        };
        let done: Vec<_> = finishing.filter(|&id| self.chart.can_finish(id)).map(|id| (done_name(id), id)).collect();
        let (mut seen, mut inputs, mut wildcard) = (HashSet::new(), Vec::new(), None);
        seen.extend(done.iter().map(|(name, _)| name.as_str()));
        for &node in all {
            let names = node.attribute("event").unwrap_or_default();
            let names: Vec<_> = match tag(node) {
                Some("transition") => names.split_whitespace().map(prefix).collect(),
                Some("raise") => node.attribute("event").into_iter().collect(),
                Some("send") if content::is_to_itself(node) => node.attribute("event").into_iter().collect(),
                _ => continue,
            };
            for name in names {
                if name.is_empty() && tag(node) == Some("transition") {
                    wildcard.get_or_insert(self.at(node));
                } else if seen.insert(name) {
                    inputs.push((name, self.at(node)));
                }
            }
        }
        self.chart.add_inputs(&inputs, self.findings);
        self.events.extend(inputs.iter().map(|&(name, _)| name.to_owned()).zip(0..));
        if let Some(at) = wildcard {
            self.events.insert("*".into(), self.chart.add_stand_in("*", at, self.findings));
        }
        for (name, state) in done {
            let event = self.chart.add_internal_event(&format!("{}_done", self.chart.states[state].name));
            self.chart.states[state].done = Some(event);
            self.events.insert(name, event);
        }
    }

    fn define(&mut self, state: StateId) -> Option<()> {
        let (node, kind) = (self.nodes[state], self.chart.states[state].kind);
        self.chart.states[state].initial = self.targets(node, "initial", Some(state))?;
        for child in node.children().filter(Node::is_element) {
            let at = self.at(child);
            match tag(child) {
                Some("transition") if kind.is_history() => self.default(state, child)?,
                Some("transition") if kind != Kind::Final => self.transition(state, child)?,
                Some("initial") => children(child, "transition").try_for_each(|inner| self.default(state, inner))?,
                Some("onentry") if !kind.is_history() => {
                    let block = self.block(child);
                    self.chart.states[state].entry.extend(block);
                }
                Some("onexit") if !kind.is_history() && state != ROOT => {
                    let block = self.block(child);
                    self.chart.states[state].exit.extend(block);
                }
                Some("script") if state == ROOT => {
                    let block = self.action(child);
                    self.chart.states[ROOT].entry.extend(block);
                }
                Some("state" | "parallel" | "final" | "history" | "datamodel") => {}
                Some("invoke") => {
                    let help = "declare an `op` for the work, and start it in this state";
                    self.findings.error(at, "`<invoke>` is left out", help);
                }
                Some("donedata") => {
                    self.findings.error(at, "`<donedata>` is left out", "keep the result in a `pub var`")
                }
                Some(other) => {
                    self.findings.error(at, format!("`<{}>` cannot stand here, and is left out", excerpt(other)), "")
                }
                // Outside executable content, other namespaces hold such things as an editor's layout.
                None => {}
            }
        }
        Some(())
    }

    /// The states that an attribute names, which must lie below `within` if that is given.
    fn targets(&mut self, node: Node, attribute: &str, within: Option<StateId>) -> Option<Vec<StateId>> {
        let mut targets = BTreeSet::new();
        for id in node.attribute(attribute).unwrap_or_default().split_whitespace() {
            let is_inside = |&&target: &&StateId| within.is_none_or(|outer| self.chart.is_below(target, outer));
            let Some(&target) = self.ids.get(id).filter(is_inside) else {
                let place = if within.is_some() { " inside this one" } else { "" };
                return self.findings.refuse(
                    self.at(node),
                    format!("no state{place} has the id `{}`", excerpt(id)),
                    "",
                );
            };
            targets.insert(target);
        }
        let targets = Vec::from_iter(targets);
        if !self.chart.are_compatible(&targets) {
            return self.findings.refuse(self.at(node), "these states are not in different regions", "");
        }
        Some(targets)
    }

    /// The transition of an `<initial>` or a `<history>`.
    fn default(&mut self, state: StateId, node: Node<'a, 'a>) -> Option<()> {
        let own = &self.chart.states[state];
        let within = if own.kind.is_history() { own.parent } else { Some(state) };
        self.chart.states[state].initial = self.targets(node, "target", within)?;
        self.chart.states[state].initial_actions = self.block(node);
        Some(())
    }

    fn transition(&mut self, source: StateId, node: Node<'a, 'a>) -> Option<()> {
        let targets = self.targets(node, "target", None)?;
        let domain = self.domain(source, &targets, node);
        let mut events = BTreeMap::new();
        for prefix in node.attribute("event").unwrap_or_default().split_whitespace().map(prefix) {
            let alike = self.events.range(prefix.to_owned()..).take_while(|(name, _)| name.starts_with(prefix));
            let is_taken = |name: &str| prefix.is_empty() || name == prefix || name[prefix.len()..].starts_with('.');
            events.extend(alike.filter(|(name, _)| is_taken(name)).map(|(name, &event)| (event, name.clone())));
        }
        self.matches += events.len();
        if self.matches > MAX_MATCHES {
            return self.findings.refuse(
                self.at(node),
                format!("the transitions take more than {MAX_MATCHES} events"),
                "",
            );
        }
        let reads_event = node.document().input_text().get(node.range()).is_some_and(|text| text.contains("_event."));
        let variants: Vec<_> = if events.is_empty() {
            vec![(Trigger::Always, None)]
        } else if reads_event {
            events.into_iter().map(|(event, name)| (Trigger::On(vec![event]), Some((event, name)))).collect()
        } else {
            vec![(Trigger::On(events.into_keys().collect()), None)]
        };
        for (trigger, event) in variants {
            self.scope.event = event.as_ref().map(|(id, name)| (name.clone(), self.chart.events[*id].name.clone()));
            let (guard, actions) = (self.condition(node), self.block(node));
            let fields = std::mem::take(&mut self.scope.read_fields);
            event.into_iter().zip([fields]).for_each(|((id, _), fields)| self.chart.events[id].fields.extend(fields));
            let transition =
                Transition { at: self.at(node), trigger, guard, targets: targets.clone(), domain, actions };
            self.chart.states[source].transitions.push(transition);
        }
        self.scope.event = None;
        Some(())
    }

    /// The recommendation's `getTransitionDomain`, but for a transition that leaves a whole region and stays in its
    /// parallel state. The common test suite, SCION and XState keep that state active, and the recommendation leaves it.
    fn domain(&mut self, source: StateId, targets: &[StateId], node: Node) -> Option<StateId> {
        targets.first()?;
        let chart = &self.chart;
        let holds_targets = |&outer: &StateId| targets.iter().all(|&target| chart.is_below(target, outer));
        let is_compound = |&outer: &StateId| chart.states[outer].kind == Kind::Plain;
        let is_internal = node.attribute("type") == Some("internal") && is_compound(&source);
        let nearest = chart.lineage(source).skip(usize::from(!is_internal)).find(holds_targets).unwrap_or(ROOT);
        let parallels: Vec<_> = chart.lineage(nearest).take_while(|outer| !is_compound(outer)).collect();
        let is_region = |region: StateId| targets.iter().chain([&source]).all(|&end| chart.contains(region, end));
        match parallels[..] {
            [] => return Some(nearest),
            [only] if !chart.substates(only).any(is_region) => return chart.states[only].parent,
            _ => {}
        }
        let is_told = |&parallel: &StateId| {
            let acts = |child| matches!(tag(child), Some("onentry" | "onexit" | "history" | "invoke"));
            self.nodes[parallel].children().any(acts) || parallel != nearest && chart.has_regions(parallel)
        };
        if let Some(&kept) = parallels.iter().rfind(|parallel| is_told(parallel)) {
            let message = format!(
                "this restarts the regions of `{}` alone, as in SCION; by the W3C's algorithm it also leaves `{}` itself",
                chart.states[nearest].name, chart.states[kept].name
            );
            self.findings.warn(self.at(node), message, "for that, make it the target");
        }
        Some(nearest)
    }
}
