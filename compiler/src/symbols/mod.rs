//! What is declared, and what each name in the text refers to, as the type checker found it.

mod index;

pub(crate) use index::index;

use afsmc_grammar::ast::Span;

/// The names of a machine.
#[derive(Debug, Default)]
pub struct Symbols {
    /// Everything that is declared or built in. A parent comes before what it holds.
    pub all: Vec<Symbol>,
    /// Each name in the source files with its position in `all`, declarations included, in the order of the text.
    pub names: Vec<(Span, usize)>,
    /// What may stand at the name that ends in [`afsmc_grammar::CURSOR`], the likeliest first.
    pub offers: Vec<Offer>,
}

/// Something with a name.
#[derive(Debug)]
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// What it is.
    pub kind: SymbolKind,
    /// Its name where it is declared, unless it is built in.
    pub span: Option<Span>,
    /// Its whole declaration, unless it is a mere part of another's.
    pub extent: Option<Span>,
    /// What holds it, as a position in [`Symbols::all`].
    pub parent: Option<usize>,
    /// Its declaration in brief, with its type.
    pub detail: String,
}

/// The kinds of thing that have names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is named as in the language")]
pub enum SymbolKind {
    Machine,
    State,
    Enum,
    Variant,
    Record,
    Component,
    Function,
    Param,
    Var,
    Let,
    Local,
    Event,
    InternalEvent,
    Op,
    Probe,
    Field,
    Choice,
    Property,
    Test,
}

/// Something that may be typed at a cursor.
#[derive(Clone, Copy, Debug)]
pub enum Offer {
    /// A position in [`Symbols::all`].
    Symbol(usize),
    /// The same for a field, to name an argument with.
    Label(usize),
    /// A word of the language, with how it is used.
    Word(&'static str, &'static str),
}

impl Symbols {
    /// The name that holds an offset or ends there, with its symbol.
    pub fn at(&self, offset: u32) -> Option<(Span, usize)> {
        let before = &self.names[..self.names.partition_point(|(span, _)| span.start <= offset)];
        before.last().copied().filter(|(span, _)| offset <= span.end)
    }

    /// A symbol's fields, choices or values, which come right after it.
    pub(crate) fn members(&self, parent: usize) -> impl Iterator<Item = (usize, &Symbol)> {
        self.all.iter().enumerate().skip(parent + 1).take_while(move |(_, symbol)| symbol.parent == Some(parent))
    }
}
