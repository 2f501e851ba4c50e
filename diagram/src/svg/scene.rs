//! A diagram as the layout wants it: every label is a box, and it is settled which arrows point down.

use crate::diagram::{Arrow, Diagram, Line, Node, Shape};
use crate::layout::{Block, Link, Role, path_to, shared_length};
use crate::text::columns;
use afsmc_runtime::HandlerId;
use std::cmp::Ordering;
use std::collections::BTreeMap;

/// A column of the fixed-width fonts that a viewer may have is at most 0.61 of their size.
pub(super) const COLUMN_WIDTH: f64 = 7.3;
const TITLE_COLUMN_WIDTH: f64 = 8.5;
pub(super) const LINE_HEIGHT: f64 = 16.0;
pub(super) const TITLE_HEIGHT: f64 = 32.0;
/// The room beside a state's text, and that around a label's.
pub(super) const STATE_INSET: f64 = 14.0;
pub(super) const LABEL_INSET: (f64, f64) = (8.0, 4.0);
const DOT: f64 = 12.0;

/// The diagram's nodes are its first blocks, and the labels follow.
pub(super) struct Scene<'a> {
    pub(super) blocks: Vec<Block>,
    pub(super) labels: Vec<&'a Arrow>,
    pub(super) links: Vec<Link>,
    /// By label, the handlers of all the arrows that share it.
    pub(super) handlers: Vec<Vec<HandlerId>>,
    /// By link, the arrow that it is a part of.
    pub(super) arrows: Vec<&'a Arrow>,
}

impl<'a> Scene<'a> {
    pub(super) fn new(diagram: &'a Diagram) -> Self {
        let blocks = diagram.nodes.iter().map(node_block).collect();
        let (labels, links, handlers, arrows) = Default::default();
        let mut scene = Self { blocks, labels, links, handlers, arrows };
        scene.order_by_flow(diagram);
        // Siblings that answer the same thing in the same way share one label.
        let mut labels = BTreeMap::new();
        for arrow in &diagram.arrows {
            if arrow.lines.is_empty() {
                // Only in a table made by hand can a history be its own default.
                let targets = arrow.targets.iter().filter(|&&target| target != arrow.source);
                targets.for_each(|&target| scene.link(arrow.source, target, arrow));
                continue;
            }
            let (frame, order, heading) = scene.label_place(diagram, arrow);
            let key = (frame, heading, &arrow.targets, &arrow.lines);
            let label = *labels.entry(key).or_insert_with(|| scene.add_label(arrow, frame, order, heading));
            let known = &mut scene.blocks[label].order;
            *known = if heading == Heading::Up { order.min(*known) } else { order.max(*known) };
            scene.handlers[label - diagram.nodes.len()].extend(&arrow.handlers);
            scene.link(arrow.source, label, arrow);
        }
        scene
    }

    fn link(&mut self, from: usize, to: usize, arrow: &'a Arrow) {
        self.links.push(Link { from, to });
        self.arrows.push(arrow);
    }

    /// The two siblings that hold the ends of an arrow, unless one end holds the other.
    fn siblings(&self, source: usize, target: usize) -> Option<(usize, usize)> {
        let (from, to) = (path_to(&self.blocks, source), path_to(&self.blocks, target));
        let shared = shared_length(&from, &to);
        Some((*from.get(shared)?, *to.get(shared)?))
    }

    /// Orders the nodes depth first from each start, so that only arrows that close a loop point up.
    fn order_by_flow(&mut self, diagram: &Diagram) {
        let count = self.blocks.len();
        let mut next = vec![Vec::new(); count];
        for arrow in diagram.arrows.iter().rev() {
            let pairs = arrow.targets.iter().filter_map(|&target| self.siblings(arrow.source, target));
            pairs.for_each(|(from, to)| next[from].push(to));
        }
        let starts = (0..count).filter(|&node| diagram.nodes[node].shape == Shape::Start);
        let (mut is_seen, mut flow) = (vec![false; count], Vec::new());
        for first in starts.chain(0..count) {
            let (mut path, tree) = (Vec::new(), flow.len());
            path.extend((!std::mem::replace(&mut is_seen[first], true)).then_some(first));
            while let Some(&node) = path.last() {
                match next[node].pop() {
                    Some(target) => path.extend((!std::mem::replace(&mut is_seen[target], true)).then_some(target)),
                    None => flow.extend(path.pop()),
                }
            }
            flow[tree..].reverse();
        }
        // The orders just before and after each node's are for its labels.
        flow.into_iter().enumerate().for_each(|(position, node)| self.blocks[node].order = 3 * position + 2);
    }

    /// The frame and the order of an arrow's label.
    fn label_place(&self, diagram: &Diagram, arrow: &Arrow) -> (usize, usize, Heading) {
        let (source, target) = (&self.blocks[arrow.source], arrow.targets[0]);
        let is_inward = target != arrow.source && diagram.contains(arrow.source, target);
        let Some(frame) = source.parent.filter(|_| !is_inward) else { return (arrow.source, 0, Heading::Inwards) };
        let direction =
            self.siblings(arrow.source, target).map(|(from, to)| self.blocks[from].order.cmp(&self.blocks[to].order));
        match direction {
            Some(Ordering::Less) => (frame, source.order + 1, Heading::Down),
            _ if target == arrow.source => (frame, source.order + 1, Heading::Back),
            _ => (frame, source.order - 1, Heading::Up),
        }
    }

    fn add_label(&mut self, arrow: &'a Arrow, frame: usize, order: usize, heading: Heading) -> usize {
        let (width, height) = text_size(&arrow.lines);
        let role = Role::Label { is_above_source: heading == Heading::Up };
        let (width, height) = (width + 2.0 * LABEL_INSET.0, height + 2.0 * LABEL_INSET.1);
        self.blocks.push(Block { parent: Some(frame), width, height, role, order });
        self.labels.push(arrow);
        self.handlers.push(Vec::new());
        let label = self.blocks.len() - 1;
        arrow.targets.iter().for_each(|&target| self.link(label, target, arrow));
        label
    }
}

/// Which way an arrow goes from its source.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Heading {
    Down,
    Up,
    /// To the source itself.
    Back,
    /// To a part of the source.
    Inwards,
}

fn node_block(node: &Node) -> Block {
    let (text_width, text_height) = text_size(&node.lines);
    let width = text_width.max(even(columns(&node.title) as f64 * TITLE_COLUMN_WIDTH)) + 2.0 * STATE_INSET;
    let height = TITLE_HEIGHT + if node.lines.is_empty() { 0.0 } else { text_height + 6.0 };
    let (role, width, height) = match node.shape {
        Shape::Start => (Role::Dot, DOT, DOT),
        Shape::Region => (Role::Column, width, height),
        _ => (Role::Plain, width, height),
    };
    Block { parent: node.parent, width, height, role, order: 0 }
}

pub(super) fn text_size(lines: &[Line]) -> (f64, f64) {
    let widest = lines.iter().map(|line| columns(&line.text)).max().unwrap_or_default();
    (even(widest as f64 * COLUMN_WIDTH), lines.len() as f64 * LINE_HEIGHT)
}

/// With even widths, every edge falls on a whole pixel.
fn even(width: f64) -> f64 {
    (width / 2.0).ceil() * 2.0
}
