//! Compiled expressions and statements.

use super::Type;
use crate::{BlockId, EventId, ExprId, LocalId, NamedId, OpId, PatternId, StateId, Value, VarId};
use alloc::string::String;
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// An expression with its type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Typed {
    /// The expression. Its operands have lower ids than it has.
    pub expr: Expr,
    /// Its type. For whole numbers it is as narrow as the operands' types allow.
    pub ty: Type,
}

/// An expression.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[repr(u8)] // A plain tag is quicker to match on than a niche.
pub enum Expr {
    /// A literal.
    Const(Value),
    /// A `var`.
    Var(VarId),
    /// A `param` or a top-level `let`, with the expression that it stands for.
    Named(NamedId, ExprId),
    /// A `let` of the block.
    Local(LocalId),
    /// The field at this position of an event. Under `on e, f`, `f` gives its field of the same name.
    Field(EventId, u32),
    /// `now`.
    Now,
    /// The answer's `confidence`.
    Confidence,
    /// The answer's `entropy`.
    Entropy,
    /// `in STATE`.
    In(StateId),
    /// `was STATE`.
    Was(StateId),
    /// `active(STATE)`.
    Active(StateId),
    /// `got EVENT`.
    Got(EventId),
    /// The condition holds for each time that the event came in this step.
    ForEach(EventId, ExprId),
    /// The condition holds for some time that the event came in this step.
    ForSome(EventId, ExprId),
    /// `did OP`.
    Did(OpId),
    /// The field at this position of the op that the nearest [`Self::ForEachOp`] or [`Self::ForSomeOp`] has picked.
    OpField(OpId, u32),
    /// The condition holds for each time that the step sends the op out.
    ForEachOp(OpId, ExprId),
    /// The condition holds for some time that the step sends the op out.
    ForSomeOp(OpId, ExprId),
    /// `not`.
    Not(ExprId),
    /// `and`, `or` or `implies`. The right side is worked out only if it matters.
    Logic(Logic, ExprId, ExprId),
    /// A comparison, or `x in xs`.
    Compare(Comparison, ExprId, ExprId),
    /// `matches(TEXT, "regex")`.
    Matches(ExprId, PatternId),
    /// `if`: the condition, the value when it holds, and the value when it does not.
    If(ExprId, ExprId, ExprId),
    /// A conversion, or `len`.
    Unary(Unary, ExprId),
    /// Arithmetic, a join or an index.
    Binary(Binary, ExprId, ExprId),
    /// Unary `-`.
    Negate(ExprId),
    /// `abs`.
    Abs(ExprId),
    /// `min`.
    Min(Vec<ExprId>),
    /// `max`.
    Max(Vec<ExprId>),
    /// `xs[a..b]`.
    Slice(ExprId, Option<ExprId>, Option<ExprId>),
    /// `[a, b]`.
    List(Vec<ExprId>),
    /// A text made of these values, each shown as `{..}` shows it.
    Format(Vec<ExprId>),
    /// The operand, which must lie within this expression's type, to be stored in the place that the text names.
    Checked(ExprId, String),
    /// A record, of a value for each field.
    Record(Vec<ExprId>),
    /// The field at this position of a record.
    Member(ExprId, u32),
    /// A list or a record, a position in it, and what is to stand there instead.
    With(ExprId, ExprId, ExprId),
    /// A quantifier: the name of each item, the list, and what is worked out for each.
    Fold(Aggregate, LocalId, ExprId, ExprId),
    /// The item that the nearest [`Self::Fold`] with this name has picked.
    Item(LocalId),
    /// A function of texts.
    Text(TextOp, Vec<ExprId>),
    /// `sqrt`.
    Sqrt(ExprId),
    /// `floor`.
    Floor(ExprId),
    /// `ceil`.
    Ceil(ExprId),
}

/// What a quantifier makes of its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregate {
    /// `any`.
    Any,
    /// `all`.
    All,
    /// `count`.
    Count,
    /// `sum`.
    Sum,
}

/// A function of texts. Its pattern is not among its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TextOp {
    /// `find`.
    Find(PatternId),
    /// `replace`, and whether `$1` and its like stand for groups.
    Replace(PatternId, bool),
    /// `split`.
    Split,
    /// `join`.
    Join,
    /// `trim`.
    Trim,
    /// `lower`.
    Lower,
    /// `to_int`.
    ToInt,
    /// `to_float`.
    ToFloat,
}

impl TextOp {
    /// Its pattern, if it has one.
    pub fn pattern(self) -> Option<PatternId> {
        if let Self::Find(pattern) | Self::Replace(pattern, _) = self { Some(pattern) } else { None }
    }
}

/// An operation on one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unary {
    /// A whole number as a float.
    ToFloat,
    /// The nearest whole number, with halves away from zero.
    Round,
    /// A list's items, or a text's characters.
    Length,
}

/// An operation on two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Binary {
    /// `+` on numbers.
    Add,
    /// `-`.
    Subtract,
    /// `*`.
    Multiply,
    /// `/`, by anything but zero.
    Divide,
    /// `%`, by anything but zero.
    Remainder,
    /// `+` on texts or lists.
    Join,
    /// A list's item, at an index that it has.
    Index,
    /// The first so many items or characters, from none to all.
    First,
    /// All but the first so many items or characters, from none to all.
    After,
}

/// A question about two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    /// They are equal.
    Equal,
    /// The first is less.
    Less,
    /// The first is an item of the second, or a part of its text.
    Within,
}

/// A connective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Logic {
    /// `and`.
    And,
    /// `or`.
    Or,
    /// `implies`.
    Implies,
}

/// A comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    /// `==`.
    Equal,
    /// `!=`.
    Unequal,
    /// `<`.
    Less,
    /// `<=`.
    AtMost,
    /// `>`.
    Greater,
    /// `>=`.
    AtLeast,
    /// `in`.
    Within,
}

impl Comparison {
    /// The test that it asks, whether of its sides turned round, and the answer that it wants. `in` is no such test.
    pub(crate) fn as_test(self) -> Option<(Test, bool, bool)> {
        Some(match self {
            Self::Equal => (Test::Equal, false, true),
            Self::Unequal => (Test::Equal, false, false),
            Self::Less => (Test::Less, false, true),
            Self::AtLeast => (Test::Less, false, false),
            Self::Greater => (Test::Less, true, true),
            Self::AtMost => (Test::Less, true, false),
            Self::Within => return None,
        })
    }
}

/// An expression's operands as up to three and a slice, by shared or by mutable reference.
macro_rules! operands {
    ($expr:expr, $none:expr, $bound:ident) => {
        match $expr {
            Expr::Named(_, one)
            | Expr::ForEach(_, one)
            | Expr::ForSome(_, one)
            | Expr::ForEachOp(_, one)
            | Expr::ForSomeOp(_, one)
            | Expr::Not(one)
            | Expr::Matches(one, _)
            | Expr::Unary(_, one)
            | Expr::Negate(one)
            | Expr::Abs(one)
            | Expr::Sqrt(one)
            | Expr::Floor(one)
            | Expr::Ceil(one)
            | Expr::Member(one, _)
            | Expr::Checked(one, _) => ([Some(one), None, None], $none),
            Expr::Logic(_, left, right)
            | Expr::Compare(_, left, right)
            | Expr::Binary(_, left, right)
            | Expr::Fold(_, _, left, right) => ([Some(left), Some(right), None], $none),
            Expr::If(one, two, three) | Expr::With(one, two, three) => ([Some(one), Some(two), Some(three)], $none),
            Expr::Slice(whole, from, to) => ([Some(whole), from.$bound(), to.$bound()], $none),
            Expr::Min(all)
            | Expr::Max(all)
            | Expr::List(all)
            | Expr::Format(all)
            | Expr::Record(all)
            | Expr::Text(_, all) => ([None, None, None], all.$bound()),
            _ => ([None, None, None], $none),
        }
    };
}

impl Expr {
    /// Its operands, in order.
    pub fn operands(&self) -> impl Iterator<Item = ExprId> + '_ {
        let (few, many): ([Option<&ExprId>; 3], &[ExprId]) = operands!(self, &[], as_ref);
        few.into_iter().flatten().chain(many).copied()
    }

    /// The same, to be changed.
    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut ExprId> {
        let (few, many): ([Option<&mut ExprId>; 3], &mut [ExprId]) = operands!(self, &mut [], as_mut);
        few.into_iter().flatten().chain(many)
    }
}

/// A statement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statement {
    /// `x = EXPR`.
    Assign(VarId, ExprId),
    /// `let x = EXPR`.
    Let(LocalId, ExprId),
    /// Conditions with their blocks, then the `else`. These blocks have lower ids than the one around them.
    If(Vec<(ExprId, BlockId)>, Option<BlockId>),
    /// `raise e(..)`, with an argument for every field.
    Raise(EventId, Vec<ExprId>),
    /// `do o(..)`, with an argument for every field.
    Do(OpId, Vec<ExprId>),
}

/// How much stack and time an expression takes, with every `let` in it written out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    depth: u32,
    operations: u32,
}

impl Extent {
    /// The deepest that an expression may be.
    pub const MAX_DEPTH: u32 = 500;
    /// The most operations that an expression may have.
    pub const MAX_OPERATIONS: u32 = 1_000_000;

    /// The extent of an expression with these operands, unless it passes a limit.
    pub fn around(operands: impl Iterator<Item = Self>) -> Option<Self> {
        let extent = operands.fold(Self { depth: 1, operations: 1 }, |sum, operand| Self {
            depth: sum.depth.max(operand.depth + 1),
            operations: sum.operations.saturating_add(operand.operations),
        });
        (extent.depth <= Self::MAX_DEPTH && extent.operations <= Self::MAX_OPERATIONS).then_some(extent)
    }
}
