//! A part of a diagram: some of its states, or those down to some depth.

use crate::diagram::{Arrow, Diagram, Line, Node, Shape, Tone};
use crate::trail::Visit;
use afsmc_runtime::{Id, StateId, counted};
use std::collections::BTreeMap;

/// What to draw of a machine. By default, all of it.
#[derive(Clone, Debug, Default)]
pub struct Part {
    /// Only these states, with the names of those that their arrows lead to or come from.
    pub states: Vec<StateId>,
    /// The states so many levels below those, or below the machine, are folded.
    pub depth: Option<usize>,
    /// These are folded too: their insides are left out, and they stand for them at the ends of arrows.
    pub folded: Vec<StateId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Showing {
    /// So many levels down in the part.
    Open(usize),
    Folded,
    /// It lies in this folded node.
    Hidden(usize),
    Outside,
}

impl Diagram {
    /// The same diagram, with only this part of it. The states must be its table's.
    pub fn part(self, part: &Part) -> Self {
        let showing = self.showing(part);
        let stand_in = |node: usize| if let Showing::Hidden(fold) = showing[node] { fold } else { node };
        let mut is_drawn: Vec<bool> =
            showing.iter().map(|own| matches!(own, Showing::Open(_) | Showing::Folded)).collect();
        is_drawn[0] = true;
        let (mut arrows, mut positions) = (Vec::<Arrow>::new(), BTreeMap::new());
        for mut arrow in self.arrows {
            let (source, mut targets) =
                (stand_in(arrow.source), Vec::from_iter(arrow.targets.iter().map(|&own| stand_in(own))));
            targets.dedup();
            let is_within_fold = showing[source] == Showing::Folded && targets == [source] && arrow.targets != [source];
            let is_default_outside = arrow.lines.is_empty() && showing[source] == Showing::Outside;
            let ends = || targets.iter().copied().chain([source]);
            if is_within_fold || is_default_outside || ends().all(|end| showing[end] == Showing::Outside) {
                continue;
            }
            ends().for_each(|end| is_drawn[end] = true);
            if source != arrow.source {
                arrow.lines.insert(0, detail(format!("in {}:", self.nodes[arrow.source].title)));
            }
            match *positions.entry((source, targets.clone(), arrow.tone)).or_insert(arrows.len()) {
                known if known < arrows.len() => merge(&mut arrows[known], arrow),
                _ => arrows.push(Arrow { source, targets, ..arrow }),
            }
        }

        let numbers: Vec<usize> =
            is_drawn.iter().scan(0, |count, &own| Some(std::mem::replace(count, *count + usize::from(own)))).collect();
        let nodes = part_nodes(self.nodes, &showing).into_iter().zip(&is_drawn).filter(|(_, is_drawn)| **is_drawn);
        let nodes = nodes.map(|(node, _)| Node {
            parent: node.parent.map(|parent| numbers[parent]),
            children: Vec::new(),
            ..node
        });
        for arrow in &mut arrows {
            arrow.targets.iter_mut().chain([&mut arrow.source]).for_each(|end| *end = numbers[*end]);
        }
        let mut diagram = Self { nodes: nodes.collect(), arrows, caption: self.caption };
        diagram.link_children();
        diagram
    }

    fn showing(&self, part: &Part) -> Vec<Showing> {
        let marks = |states: &[StateId]| {
            let mut marks = vec![false; self.nodes.len()];
            states.iter().for_each(|state| marks[state.index()] = true);
            marks
        };
        let (is_chosen, is_folded, mut showing) = (marks(&part.states), marks(&part.folded), Vec::new());
        for (id, node) in self.nodes.iter().enumerate() {
            let level = match node.parent.map(|parent| (parent, showing[parent])) {
                Some((fold, Showing::Folded) | (_, Showing::Hidden(fold))) => Err(Showing::Hidden(fold)),
                _ if is_chosen[id] || id == 0 && part.states.is_empty() => Ok(0),
                Some((_, Showing::Open(level))) => Ok(level + 1),
                _ => Err(Showing::Outside),
            };
            showing.push(match level {
                Ok(level) if !node.children.is_empty() && (is_folded[id] || part.depth == Some(level)) => {
                    Showing::Folded
                }
                Ok(level) => Showing::Open(level),
                Err(other) => other,
            });
        }
        showing
    }
}

fn detail(text: String) -> Line {
    Line { text, tone: Tone::Detail }
}

/// Adds an arrow to one that now has the same ends. A fold can bring hundreds together.
fn merge(known: &mut Arrow, arrow: Arrow) {
    const MOST_LINES: usize = 12;
    known.handlers.extend(arrow.handlers);
    if known.lines.len() < MOST_LINES {
        known.lines.extend(arrow.lines);
    } else if known.lines.last().is_some_and(|last| last.text != "…") {
        known.lines.push(detail("…".into()));
    }
}

/// Tells each fold what it hides, and puts whatever lies outside the part, by name alone, straight into the machine.
fn part_nodes(mut nodes: Vec<Node>, showing: &[Showing]) -> Vec<Node> {
    let mut hidden = vec![0; nodes.len()];
    for id in (0..nodes.len()).rev() {
        match showing[id] {
            Showing::Hidden(fold) => {
                hidden[fold] += usize::from(nodes[id].state.is_some());
                nodes[fold].asks |= nodes[id].asks;
                if nodes[id].visit == Visit::Last {
                    nodes[fold].visit = Visit::Last;
                }
            }
            Showing::Folded => nodes[id].lines.push(detail(format!("… {} inside", counted(hidden[id], "state")))),
            Showing::Outside => nodes[id].lines = Vec::from_iter((id > 0).then(|| detail("… not shown".into()))),
            Showing::Open(_) => {}
        }
        if nodes[id].parent.is_some_and(|parent| showing[parent] == Showing::Outside) {
            nodes[id].parent = Some(0);
            if nodes[id].shape == Shape::Region {
                nodes[id].shape = Shape::State;
            }
        }
    }
    nodes
}
