//! Lays out nested boxes in rows, from the top down, and leads lines between them.
//!
//! The inside of each frame is laid out by itself, innermost first, and is then one box of the level around it. A link
//! is cut into a piece for each level. Lines bend only in the gaps between rows, and have a place of their own in each
//! row that they cross, so nothing can overlap.

mod columns;
mod level;
mod order;
mod ports;
mod wrap;

use level::{Level, Piece, Stop};
use std::collections::BTreeMap;

/// The most times that lines may pass from one row to the next.
const MOST_WIRES: usize = 300_000;

/// The machine has too many arrows, or too long ones, to be laid out.
#[derive(Debug, thiserror::Error)]
#[error("the machine is too large to draw: its arrows would cross more than {MOST_WIRES} rows")]
pub struct TooLarge;

/// Something to place. The first is the frame around all the others, and a frame comes before its parts.
pub(crate) struct Block {
    pub(crate) parent: Option<usize>,
    /// For a frame, the size of its heading.
    pub(crate) width: f64,
    pub(crate) height: f64,
    pub(crate) role: Role,
    /// Of two linked blocks in one frame, the one with the lesser order stands higher.
    pub(crate) order: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Plain,
    /// It is as tall as its row.
    Column,
    /// Lines meet at its middle.
    Dot,
    /// Lines that lead to it join on the way. It stays near their sources, which may be below it.
    Label {
        is_above_source: bool,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub(crate) from: usize,
    pub(crate) to: usize,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Point {
    pub(crate) x: f64,
    pub(crate) y: f64,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Rect {
    pub(crate) x: f64,
    pub(crate) y: f64,
    pub(crate) width: f64,
    pub(crate) height: f64,
}

/// Where everything is.
pub(crate) struct Layout {
    /// By block.
    pub(crate) rects: Vec<Rect>,
    /// By link, from its start. Between a frame and one of its own parts, it ends under the frame's heading.
    pub(crate) routes: Vec<Vec<Point>>,
    /// Where a link goes through a frame's border, from the frame's left side.
    gates: BTreeMap<(usize, usize), f64>,
}

impl Layout {
    pub(crate) fn new(blocks: &[Block], links: &[Link]) -> Result<Self, TooLarge> {
        let (mut members, mut pieces) = (vec![Vec::new(); blocks.len()], vec![Vec::new(); blocks.len()]);
        for (id, block) in blocks.iter().enumerate() {
            block.parent.into_iter().for_each(|parent| members[parent].push(id));
        }
        let (mut budget, mut cuts) = (MOST_WIRES, Vec::new());
        for (id, &link) in links.iter().enumerate() {
            let (parts, goes_up) = cut(blocks, id, link);
            budget = budget.checked_sub(parts.len() - 1).ok_or(TooLarge)?;
            cuts.push((parts.iter().map(|&(frame, _)| (frame, pieces[frame].len())).collect::<Vec<_>>(), goes_up));
            parts.into_iter().for_each(|(frame, piece)| pieces[frame].push(piece));
        }

        let rects = blocks.iter().map(|block| Rect { width: block.width, height: block.height, ..Rect::default() });
        let mut layout = Self { rects: rects.collect(), routes: Vec::new(), gates: BTreeMap::new() };
        let mut traces = vec![Vec::new(); blocks.len()];
        for frame in (0..blocks.len()).rev().filter(|&frame| !members[frame].is_empty()) {
            let level = Level::new(blocks, &members[frame], &pieces[frame], &layout, &mut budget)?;
            traces[frame] = level.place(frame, &mut layout);
        }

        // Until here, each position was within its own frame.
        for (id, parent) in blocks.iter().enumerate().filter_map(|(id, block)| Some((id, block.parent?))) {
            layout.rects[id].x += layout.rects[parent].x;
            layout.rects[id].y += layout.rects[parent].y;
        }
        for (parts, goes_up) in cuts {
            let points = parts.iter().flat_map(|&(frame, piece)| {
                let origin = layout.rects[frame];
                traces[frame][piece].iter().map(move |point| Point { x: origin.x + point.x, y: origin.y + point.y })
            });
            layout.routes.push(if goes_up { points.rev().collect() } else { points.collect() });
        }
        Ok(layout)
    }
}

/// The blocks from the outermost frame down to this one.
pub(crate) fn path_to(blocks: &[Block], block: usize) -> Vec<usize> {
    let mut path: Vec<usize> = std::iter::successors(Some(block), |&inner| blocks[inner].parent).collect();
    path.reverse();
    path
}

/// How many frames two paths have in common.
pub(crate) fn shared_length(one: &[usize], other: &[usize]) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}

/// A link's pieces from the top down, each with its frame, and whether the link itself runs the other way.
fn cut(blocks: &[Block], link: usize, Link { from, to }: Link) -> (Vec<(usize, Piece)>, bool) {
    let (from_path, to_path) = (path_to(blocks, from), path_to(blocks, to));
    let shared = shared_length(&from_path, &to_path);
    let order = |path: &[usize]| path.get(shared).map(|&block| blocks[block].order);
    let goes_up = order(&to_path) < order(&from_path);
    let (upper, lower) = if goes_up { (to_path, from_path) } else { (from_path, to_path) };
    let joins = matches!(blocks[to].role, Role::Label { .. }).then_some(to);
    let piece = |frame, upper, lower| (frame, Piece { link, upper, lower, joins });

    let leaving = upper[shared..].windows(2).rev().map(|pair| piece(pair[0], Stop::Block(pair[1]), Stop::Border));
    let top = upper.get(shared).map_or(Stop::Heading, |&block| Stop::Block(block));
    let across = piece(upper[shared - 1], top, Stop::Block(lower[shared]));
    let entering = lower[shared..].windows(2).map(|pair| piece(pair[0], Stop::Border, Stop::Block(pair[1])));
    (leaving.chain([across]).chain(entering).collect(), goes_up)
}
