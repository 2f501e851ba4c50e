//! What each name was taken for, and what could stand at the cursor. Only an editor asks.

use afsmc_grammar::CURSOR;
use afsmc_grammar::ast::{Name, Span};

#[derive(Default)]
pub(crate) struct Mentions {
    /// Each use, with the declaration that it refers to.
    pub(crate) uses: Vec<(Span, Span)>,
    /// Each local's declaration, with the name of its type unless that had a mistake.
    pub(crate) locals: Vec<(Span, Option<String>)>,
    /// What could stand at the cursor, the likeliest first.
    pub(crate) candidates: Option<Vec<Candidate>>,
    /// The fields that could name the argument which the cursor begins.
    pub(crate) labels: Vec<Span>,
}

#[derive(Clone, Copy)]
pub(crate) enum Candidate {
    Declared(Span),
    /// A word of the language, with how it is used.
    Word(&'static str, &'static str),
}

impl From<Span> for Candidate {
    fn from(declaration: Span) -> Self {
        Self::Declared(declaration)
    }
}

impl Mentions {
    /// Whether this name is at the cursor, and nothing has been offered for it yet.
    pub(crate) fn wants_candidates(&self, name: &Name) -> bool {
        self.candidates.is_none() && name.text.ends_with(CURSOR)
    }
}
