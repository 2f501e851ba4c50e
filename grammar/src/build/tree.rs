//! The parse tree as one array. pest's own pairs count their children and share their tokens at every look.

use crate::parser::Rule;
use pest::Token;
use pest::iterators::Pairs;
use std::ops::Range;

/// A text's nodes, each before its children.
pub(super) struct Tree<'a> {
    text: &'a str,
    entries: Vec<Entry>,
}

struct Entry {
    rule: Rule,
    start: u32,
    end: u32,
    /// Where its last token ends. `end` takes in the space and the comment after that.
    own_end: u32,
    /// The position after its last descendant.
    after: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    tree: &'a Tree<'a>,
    position: u32,
}

#[derive(Clone)]
pub(super) struct Children<'a> {
    next: Node<'a>,
    after: u32,
}

impl<'a> Tree<'a> {
    pub(super) fn new(text: &'a str, pairs: Pairs<'_, Rule>) -> Self {
        let tokens = pairs.tokens();
        let (mut entries, mut open) = (Vec::<Entry>::with_capacity(tokens.len() / 2), Vec::new());
        for token in tokens {
            match token {
                Token::Start { rule, pos } => {
                    open.push(entries.len());
                    entries.push(Entry { rule, start: pos.pos() as u32, end: 0, own_end: 0, after: 0 });
                }
                Token::End { pos, .. } => {
                    let (Some(position), end, after) = (open.pop(), pos.pos() as u32, entries.len() as u32) else {
                        break;
                    };
                    let entry = &mut entries[position];
                    let own_end = if entry.own_end == 0 { end } else { entry.own_end };
                    (entry.end, entry.own_end, entry.after) = (end, own_end, after);
                    if let Some(&parent) = open.last().filter(|_| entry.start < end) {
                        entries[parent].own_end = own_end;
                    }
                }
            }
        }
        Self { text, entries }
    }

    pub(super) fn root(&'a self) -> Option<Node<'a>> {
        (!self.entries.is_empty()).then_some(Node { tree: self, position: 0 })
    }
}

impl<'a> Node<'a> {
    fn entry(self) -> &'a Entry {
        &self.tree.entries[self.position as usize]
    }

    pub(super) fn rule(self) -> Rule {
        self.entry().rule
    }

    pub(super) fn range(self) -> Range<usize> {
        self.entry().start as usize..self.entry().end as usize
    }

    /// The same without the space and the comment after it.
    pub(super) fn own_range(self) -> Range<usize> {
        self.entry().start as usize..self.entry().own_end as usize
    }

    pub(super) fn text(self) -> &'a str {
        &self.tree.text[self.range()]
    }

    pub(super) fn children(self) -> Children<'a> {
        Children { next: Self { position: self.position + 1, ..self }, after: self.entry().after }
    }

    /// Its children of one kind.
    pub(super) fn all(self, rule: Rule) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.rule() == rule)
    }

    pub(super) fn child(self, rule: Rule) -> Option<Self> {
        self.all(rule).next()
    }

    pub(super) fn has(self, rule: Rule) -> bool {
        self.child(rule).is_some()
    }
}

impl<'a> Iterator for Children<'a> {
    type Item = Node<'a>;

    fn next(&mut self) -> Option<Node<'a>> {
        let child = Some(self.next).filter(|next| next.position < self.after)?;
        self.next.position = child.entry().after;
        Some(child)
    }
}
