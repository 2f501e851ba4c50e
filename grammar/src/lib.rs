//! Turns the text of an `.afsm` file into a tree, and a list of everything that is wrong with it; or into its formatted text.
//!
//! The grammar is `afsm.pest`. This crate knows how the language is written, and nothing of what it means.

pub mod ast;
mod build;
mod cursor;
mod escape;
mod explain;
mod format;
mod spelling;
mod tokens;

pub use cursor::{CURSOR, Cursor};
pub use format::format;
pub use spelling::closest;
pub use tokens::{TokenKind, tokens};

use ast::{Expr, File, Span, TestLine};
use build::Builder;
use parser::Rule;

mod parser {
    #[derive(pest_derive::Parser)]
    #[grammar = "afsm.pest"]
    pub(crate) struct Afsm;
}

/// How deep states and blocks may nest.
pub const MAX_NESTING: usize = 128;
/// How many operators and brackets an expression may have on the way to any of its parts.
const MAX_OPERATORS: usize = 400;

/// A tree, with the mistakes that were left out of it.
#[derive(Debug)]
pub struct Parsed<Tree> {
    /// Everything that could be read.
    pub tree: Tree,
    /// The mistakes, none of which only follows from another.
    pub errors: Vec<SyntaxError>,
    /// The text that was left out. It may have declared or used any of the names in it.
    pub skipped: Vec<Span>,
    /// The tree's shape cannot be trusted, so checking it would only find mistakes that follow from these.
    pub is_shapeless: bool,
}

/// Something that is not written as the language has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// Where.
    pub span: Span,
    /// What is wrong.
    pub message: String,
    /// How to put it right.
    pub help: String,
    /// It is well formed, but past a limit.
    pub is_limit: bool,
}

/// Parses a file. Its spans count from `base`, so that those of several files stay apart.
pub fn parse_file(text: &str, base: u32) -> Parsed<File> {
    Builder::parse(Rule::file, text, base, |builder, node| builder.file(node))
}

/// Parses lines such as a `test` block holds.
pub fn parse_test_lines(text: &str, base: u32) -> Parsed<Vec<TestLine>> {
    Builder::parse(Rule::typed_lines, text, base, |builder, node| builder.test_lines(node))
}

/// Whether a text is one word. Any word can name a choice, and all else if it does not begin with a digit.
pub fn is_word(text: &str) -> bool {
    <parser::Afsm as pest::Parser<Rule>>::parse(Rule::word, text).is_ok_and(|word| word.as_str() == text)
}

/// Parses one expression.
pub fn parse_expr(text: &str, base: u32) -> Parsed<Option<Expr>> {
    Builder::parse(Rule::lone_expr, text, base, |builder, node| builder.lone_expr(node))
}
