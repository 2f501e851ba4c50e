//! What a picture of a machine shows, in whichever format.

use crate::Trail;
use crate::text::{clipped, wrapped};
use crate::trail::Visit;
use afsmc_runtime::listing::{event_names, guard_text, readable_trigger, request_text, statement_lines};
use afsmc_runtime::table::{StateKind, Trigger};
use afsmc_runtime::{BlockId, HandlerId, Id, StateId, Table};
use std::collections::BTreeMap;

const COLUMNS: usize = 48;
/// A state with children is wide anyway.
const FRAME_COLUMNS: usize = 76;
const CAPTION_COLUMNS: usize = 120;
const MOST_HEADING_LINES: usize = 12;
const MOST_STATEMENTS: usize = 3;

/// A machine as boxes and arrows.
pub struct Diagram {
    /// The states as they are written, the machine first; then the dots that point at initial states.
    pub(crate) nodes: Vec<Node>,
    pub(crate) arrows: Vec<Arrow>,
    pub(crate) caption: Vec<Line>,
}

#[derive(Clone)]
pub(crate) struct Node {
    /// A dot has none.
    pub(crate) state: Option<StateId>,
    pub(crate) parent: Option<usize>,
    pub(crate) children: Vec<usize>,
    pub(crate) shape: Shape,
    pub(crate) title: String,
    /// All that it does without an arrow.
    pub(crate) lines: Vec<Line>,
    pub(crate) asks: bool,
    pub(crate) visit: Visit,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    State,
    /// A child of a parallel state.
    Region,
    Final,
    History,
    Start,
}

/// Handlers of one state that have the same targets and tone; or, with no lines, a default.
pub(crate) struct Arrow {
    pub(crate) source: usize,
    pub(crate) targets: Vec<usize>,
    pub(crate) handlers: Vec<HandlerId>,
    pub(crate) lines: Vec<Line>,
    pub(crate) tone: Tone,
}

/// Its text has no control character, and is still to be escaped for a format.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Line {
    pub(crate) text: String,
    pub(crate) tone: Tone,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Tone {
    Plain,
    Detail,
    Timer,
    Model,
    Trail,
    /// The part of a run that can be repeated for ever.
    Loop,
}

impl Diagram {
    /// The picture of a table, with a run marked on it.
    pub fn new(table: &Table, trail: &Trail) -> Self {
        let words = Words { table, trail, columns: COLUMNS };
        let caption = trail.caption.lines().enumerate().map(|(position, line)| Line {
            text: clipped(line, CAPTION_COLUMNS),
            tone: if position == 0 { Tone::Trail } else { Tone::Plain },
        });
        let nodes = table.states.ids().map(|state| words.node(state)).collect();
        let mut diagram = Self { nodes, arrows: Vec::new(), caption: caption.collect() };
        for state in table.states.ids() {
            diagram.add_default(table, state);
            diagram.arrows.extend(words.arrows(state));
        }
        diagram.link_children();
        diagram
    }

    pub(crate) fn link_children(&mut self) {
        for node in 0..self.nodes.len() {
            self.nodes[node].parent.into_iter().for_each(|parent| self.nodes[parent].children.push(node));
        }
    }

    /// Adds the arrow to a state's initial descendants, or to a history's default.
    fn add_default(&mut self, table: &Table, id: StateId) {
        let state = &table.states[id];
        let first_child = table.children(id).get(..1).filter(|_| state.kind == StateKind::Plain);
        let Some(targets) = Some(&state.initial[..]).filter(|initial| !initial.is_empty()).or(first_child) else {
            return;
        };
        let mut source = id.index();
        if !state.kind.is_history() {
            let (children, title, lines) = Default::default();
            let parent = Some(std::mem::replace(&mut source, self.nodes.len()));
            self.nodes.push(Node {
                state: None,
                parent,
                children,
                shape: Shape::Start,
                title,
                lines,
                asks: false,
                visit: Visit::Never,
            });
        }
        self.arrows.push(Arrow::new(source, targets, Tone::Plain));
    }

    /// Whether `inner` is `outer` or lies inside it.
    pub(crate) fn contains(&self, outer: usize, inner: usize) -> bool {
        std::iter::successors(Some(inner), |&node| self.nodes[node].parent).any(|node| node == outer)
    }
}

impl Node {
    /// The colour of its border, if that says anything.
    pub(crate) fn tone(&self) -> Option<Tone> {
        if self.visit == Visit::Never { self.asks.then_some(Tone::Model) } else { Some(Tone::Trail) }
    }
}

impl Arrow {
    fn new(source: usize, targets: &[StateId], tone: Tone) -> Self {
        let targets = targets.iter().map(|state| state.index()).collect();
        Self { source, targets, handlers: Vec::new(), lines: Vec::new(), tone }
    }
}

/// Words the parts of a table as the source has them.
struct Words<'a> {
    table: &'a Table,
    trail: &'a Trail,
    columns: usize,
}

impl Words<'_> {
    fn node(&self, id: StateId) -> Node {
        let (table, state) = (self.table, &self.table.states[id]);
        let is_region = state.parent.is_some_and(|parent| table.states[parent].kind == StateKind::Parallel);
        let (shape, prefix) = match state.kind {
            _ if id == StateId::ROOT => (Shape::State, "machine "),
            StateKind::Final => (Shape::Final, ""),
            StateKind::History => (Shape::History, "H "),
            StateKind::DeepHistory => (Shape::History, "H* "),
            StateKind::Parallel => (if is_region { Shape::Region } else { Shape::State }, "parallel "),
            StateKind::Plain => (if is_region { Shape::Region } else { Shape::State }, ""),
        };
        Node {
            state: Some(id),
            parent: state.parent.map(Id::index),
            children: Vec::new(),
            shape,
            title: clipped(&format!("{prefix}{}", state.name), FRAME_COLUMNS),
            lines: if table.children(id).is_empty() {
                self.body(id)
            } else {
                Self { columns: FRAME_COLUMNS, ..*self }.body(id)
            },
            asks: state.decide.is_some(),
            visit: self.trail.visit(table, id),
        }
    }

    fn body(&self, id: StateId) -> Vec<Line> {
        let (table, state, mut lines) = (self.table, &self.table.states[id], Vec::new());
        for (keyword, block) in [("entry", state.entry), ("exit", state.exit)] {
            lines.extend(block.into_iter().flat_map(|block| self.passage(keyword, Tone::Plain, Some(block))));
        }
        if !state.defers.is_empty() {
            lines.extend(self.passage(&format!("defer {}", event_names(table, &state.defers)), Tone::Plain, None));
        }
        let written = table.handlers_of(id).iter().filter(|&&handler| !table.is_implicit(handler));
        let without_arrow = written.filter(|&&handler| table.handlers[handler].targets.is_empty());
        let (arms, others): (Vec<_>, Vec<_>) =
            without_arrow.partition(|&&handler| table.handlers[handler].trigger.is_arm());
        lines.extend(others.into_iter().flat_map(|handler| self.handler(handler)));
        let tone = if state.call.is_some() { Tone::Plain } else { Tone::Model };
        lines.extend(request_text(table, id).into_iter().flat_map(|request| self.passage(&request, tone, None)));
        if let Some(decide) = &state.decide {
            let question = wrapped(&format!("  \"{}\"", table.probes[decide.probe].ask), self.columns, MOST_STATEMENTS);
            lines.extend(toned(question, Tone::Detail));
        }
        lines.extend(arms.into_iter().flat_map(|arm| self.handler(arm)));
        lines
    }

    fn arrows(&self, source: StateId) -> Vec<Arrow> {
        let (mut arrows, mut positions) = (Vec::new(), BTreeMap::new());
        for &id in self.table.handlers_of(source).iter().filter(|&&id| !self.table.handlers[id].targets.is_empty()) {
            let (targets, tone) = (&self.table.handlers[id].targets, self.tone(id));
            let position = *positions.entry((targets, tone)).or_insert_with(|| {
                arrows.push(Arrow::new(source.index(), targets, tone));
                arrows.len() - 1
            });
            arrows[position].handlers.push(id);
            arrows[position].lines.extend(self.handler(id));
        }
        arrows
    }

    fn tone(&self, id: HandlerId) -> Tone {
        match &self.table.handlers[id].trigger {
            _ if self.trail.is_in_loop(id) => Tone::Loop,
            _ if self.trail.badge(id).is_some() => Tone::Trail,
            Trigger::After(_) => Tone::Timer,
            Trigger::Ok(_) | Trigger::Failed(_) => Tone::Plain,
            trigger if trigger.is_arm() => Tone::Model,
            _ => Tone::Plain,
        }
    }

    fn handler(&self, id: HandlerId) -> Vec<Line> {
        let handler = &self.table.handlers[id];
        let badge = self.trail.badge(id).map(|badge| badge + " ").unwrap_or_default();
        let trigger = readable_trigger(self.table, id);
        // An arrow alone cannot show that its source is not left.
        let remark = if handler.stays_inside { " (stays inside)" } else { "" };
        let heading = format!("{badge}{trigger}{}{remark}", guard_text(self.table, handler.guard));
        self.passage(&heading, self.tone(id), handler.block)
    }

    /// A heading, and the first statements of its block.
    fn passage(&self, heading: &str, tone: Tone, block: Option<BlockId>) -> Vec<Line> {
        let mut statements = block.map(|block| statement_lines(self.table, block)).unwrap_or_default();
        if statements.len() > MOST_STATEMENTS {
            let more = statements.drain(MOST_STATEMENTS - 1..).count();
            statements.push(format!("… {more} more lines"));
        }
        let statements = statements.iter().map(|statement| clipped(&format!("  {statement}"), self.columns));
        toned(wrapped(heading, self.columns, MOST_HEADING_LINES), tone).chain(toned(statements, Tone::Detail)).collect()
    }
}

fn toned(texts: impl IntoIterator<Item = String>, tone: Tone) -> impl Iterator<Item = Line> {
    texts.into_iter().map(move |text| Line { text, tone })
}
