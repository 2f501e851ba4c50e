//! The typed tree: a machine with every name resolved and every type known, between the type checker and lowering.
//!
//! Nothing in it has been worked out, so every whole number is an `int` here, and a range is still its two
//! expressions. What had a mistake is `None` or left out; the rest is lowered all the same, to find further mistakes.

use afsmc_grammar::ast::{self, Name, Span, ValueKind};
use afsmc_runtime::table::{self, Aggregate, Comparison, Enum, Logic, StateKind, TextOp};
use afsmc_runtime::{Arena, Binary, EnumId, EventId, Id, OpId, ProbeId, RecordId, Type, Unary};
use std::ops::BitOr;
use std::rc::Rc;

macro_rules! keys {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) struct $name(u32);

        impl Id for $name {
            fn at(index: usize) -> Self {
                Self(index as u32)
            }
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

keys! {
    /// A state as it is declared.
    StateKey,
    /// A `param`, a `var` or a top-level `let` as it is declared.
    ValueKey,
    /// The machine or a component: each has states and values of its own.
    ModuleKey,
    /// The machine, or a component where it is written out. Only lowering has these.
    InstanceKey,
}

impl InstanceKey {
    pub(crate) const MACHINE: Self = Self(0);
}

impl ModuleKey {
    pub(crate) const MACHINE: Self = Self(0);
}

impl StateKey {
    pub(crate) const MACHINE: Self = Self(0);
}

#[derive(Default)]
pub(crate) struct Machine<'a> {
    pub(crate) enums: Arena<EnumId, Enum>,
    pub(crate) records: Arena<RecordId, Signature>,
    pub(crate) events: Arena<EventId, Event>,
    pub(crate) ops: Arena<OpId, Signature>,
    pub(crate) probes: Arena<ProbeId, Probe<'a>>,
    pub(crate) values: Arena<ValueKey, Option<Value>>,
    pub(crate) states: Arena<StateKey, State>,
    pub(crate) modules: Arena<ModuleKey, Module>,
    pub(crate) tests: Vec<Test>,
}

pub(crate) struct Module {
    /// All of a component.
    pub(crate) span: Span,
    /// Its body, as a state.
    pub(crate) root: StateKey,
    /// A component's begin with its parameters.
    pub(crate) values: Vec<ValueKey>,
    pub(crate) properties: Vec<Property>,
}

impl Machine<'_> {
    pub(crate) fn signature(&self, message: Message) -> &Signature {
        match message {
            Message::Event(event) => &self.events[event].signature,
            Message::Op(op) => &self.ops[op],
        }
    }
}

/// A type as it is declared.
pub(crate) struct Annotation {
    pub(crate) ty: Type,
    /// The bounds of the whole numbers in it.
    pub(crate) range: Option<Box<[Expr; 2]>>,
}

#[derive(Clone)]
pub(crate) struct Signature {
    pub(crate) name: Rc<Name>,
    pub(crate) fields: Rc<[Field]>,
    /// `-> TYPE`, if that is written.
    pub(crate) result: Option<Option<Rc<Annotation>>>,
    pub(crate) is_open: bool,
}

impl Signature {
    pub(crate) fn new(name: Name, fields: impl IntoIterator<Item = Field>) -> Self {
        Self { name: name.into(), fields: fields.into_iter().collect(), result: None, is_open: false }
    }

    pub(crate) fn result_type(&self) -> Option<Type> {
        Some(self.result.as_ref()?.as_ref()?.ty.clone())
    }
}

pub(crate) struct Field {
    pub(crate) name: Name,
    pub(crate) annotation: Option<Annotation>,
    pub(crate) has_default: bool,
    pub(crate) default: Option<Expr>,
}

impl Field {
    /// As far as the checking of an argument needs it.
    pub(crate) fn outline(name: Name, ty: Option<Type>, has_default: bool) -> Self {
        Self { name, annotation: ty.map(|ty| Annotation { ty, range: None }), has_default, default: None }
    }

    pub(crate) fn ty(&self) -> Option<&Type> {
        self.annotation.as_ref().map(|annotation| &annotation.ty)
    }
}

pub(crate) struct Event {
    pub(crate) signature: Signature,
    pub(crate) is_internal: bool,
}

pub(crate) struct Probe<'a> {
    pub(crate) signature: Signature,
    pub(crate) choices: Rc<[Name]>,
    pub(crate) generates: bool,
    /// Nothing, for a probe of a finished table.
    pub(crate) body: Option<ProbeBody<'a>>,
}

pub(crate) struct ProbeBody<'a> {
    /// For the lines that hold no expression.
    pub(crate) written: &'a ast::Probe,
    pub(crate) ask: Option<Expr>,
    pub(crate) meanings: Vec<Option<Expr>>,
    /// Each `like`: where it is, its choice and its arguments.
    pub(crate) examples: Vec<(Span, u32, Vec<Expr>)>,
    /// Some `like` had a mistake.
    pub(crate) lacks_an_example: bool,
    pub(crate) max_tokens: Option<Expr>,
    pub(crate) temperature: Option<Expr>,
}

/// A `param`, a `var`, a top-level `let`, a function, or a component's parameter, which counts as a `param`.
pub(crate) struct Value {
    pub(crate) name: Name,
    pub(crate) kind: ValueKind,
    pub(crate) is_public: bool,
    pub(crate) ty: Type,
    pub(crate) annotation: Option<Annotation>,
    /// For a param, what it has been set to.
    pub(crate) value: Option<Expr>,
    /// For a function.
    pub(crate) signature: Option<Signature>,
    /// What reading it reads.
    pub(crate) reads: Reads,
    /// The fields that must be readable wherever it is read.
    pub(crate) fields: Vec<(Message, u32)>,
}

/// Something with fields that a step takes in or sends out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Message {
    Event(EventId),
    Op(OpId),
}

pub(crate) struct State {
    pub(crate) name: Name,
    pub(crate) kind: StateKind,
    pub(crate) children: Vec<StateKey>,
    pub(crate) instance: Option<Box<Instance>>,
    pub(crate) initial: Vec<StateRef>,
    pub(crate) entry: Vec<Statement>,
    pub(crate) exit: Vec<Statement>,
    pub(crate) defers: Vec<EventId>,
    /// With the arms last.
    pub(crate) handlers: Vec<Handler>,
    pub(crate) decide: Option<Decide>,
    pub(crate) call: Option<Call>,
}

pub(crate) struct Instance {
    pub(crate) component: ModuleKey,
    pub(crate) args: Arguments,
    /// The bytes of its source, with its braces.
    pub(crate) size: usize,
    /// Where the index is declared, and its values.
    pub(crate) copies: Option<(Span, Range)>,
}

/// Constant whole numbers.
pub(crate) struct Range {
    pub(crate) start: Expr,
    pub(crate) end: Expr,
    pub(crate) has_end: bool,
}

/// A state where it is named.
pub(crate) struct StateRef {
    pub(crate) name: StateName,
    pub(crate) span: Span,
}

pub(crate) enum StateName {
    Own(StateKey),
    /// One that has an index, or lies in an instance.
    Path(Vec<Segment>),
}

/// `wheel[i]` or `lost`, in `wheel[i].lost`.
pub(crate) struct Segment {
    pub(crate) name: String,
    pub(crate) index: Option<Expr>,
}

pub(crate) struct Decide {
    pub(crate) probe: ProbeId,
    pub(crate) args: Arguments,
    pub(crate) guard: Option<Expr>,
}

pub(crate) struct Call {
    pub(crate) op: OpId,
    pub(crate) args: Arguments,
    pub(crate) guard: Option<Expr>,
    pub(crate) timeout: Option<Expr>,
    pub(crate) retry: Option<Expr>,
    pub(crate) backoff: Option<Expr>,
}

/// For each field, its argument if one is given.
pub(crate) struct Arguments {
    /// The whole call.
    pub(crate) span: Span,
    pub(crate) values: Vec<Option<Expr>>,
}

pub(crate) struct Handler {
    pub(crate) span: Span,
    pub(crate) trigger: Option<Trigger>,
    pub(crate) guard: Option<Expr>,
    pub(crate) targets: Vec<StateRef>,
    pub(crate) stays_inside: bool,
    pub(crate) block: Vec<Statement>,
}

impl Handler {
    pub(crate) fn is_arm(&self) -> bool {
        !matches!(self.trigger, Some(Trigger::On(_) | Trigger::After(_) | Trigger::Always))
    }
}

pub(crate) enum Trigger {
    On(Vec<EventId>),
    After(Expr),
    Always,
    /// The choice's position unless it is unknown, and the threshold if one is written.
    Choice(Option<u32>, Option<Expr>),
    Entropy(Expr),
    Text(Name),
    Value(ProbeId, Name, Option<Expr>),
    Else,
    Ok(OpId, Option<Name>),
    /// The `else` of a call, with the local that holds its reason.
    Failed(Name),
}

pub(crate) enum Statement {
    /// The var, the way to the part of it that is set, and the value.
    Assign(ValueKey, Vec<Part>, Expr),
    Let(Name, Option<Annotation>, Expr),
    If(Vec<(Option<Expr>, Vec<Statement>)>, Vec<Statement>),
    Raise(EventId, Arguments),
    Do(OpId, Arguments),
}

pub(crate) enum Part {
    Field(u32),
    Item(Expr),
}

pub(crate) struct Property {
    pub(crate) name: Name,
    pub(crate) kind: ast::PropertyKind,
    pub(crate) condition: Expr,
    pub(crate) premise: Option<Expr>,
    pub(crate) within: Option<Expr>,
}

pub(crate) struct Test {
    /// The value of each `set`.
    pub(crate) settings: Vec<Expr>,
    pub(crate) lines: Vec<TestLine>,
}

pub(crate) struct TestLine {
    pub(crate) span: Span,
    pub(crate) kind: TestLineKind,
}

pub(crate) enum TestLineKind {
    Send(EventId, Arguments),
    Wait(Expr),
    /// The choice's position, and the confidence.
    Choose(ProbeId, u32, Expr),
    Generate(ProbeId, Expr),
    /// The value, and the confidence.
    Give(ProbeId, Expr, Expr),
    Fail(ProbeId),
    Reply(OpId, Result<Option<Expr>, Option<Expr>>),
    Repeat(Option<Expr>, Vec<TestLine>),
    Expect(Expr),
    ExpectOutcome(String),
    ExpectOp(OpId, Arguments),
    ExpectNoOp(OpId),
}

pub(crate) struct Expr {
    pub(crate) kind: ExprKind,
    pub(crate) ty: Type,
    pub(crate) span: Span,
    pub(crate) reads: Reads,
}

pub(crate) enum ExprKind {
    /// What the table has in the same form: a literal, `now`, `got`, a field or a reading.
    Leaf(table::Expr),
    Value(ValueKey),
    /// A value of an instance.
    Path(Vec<Segment>),
    Call(ValueKey, Arguments),
    Record(RecordId, Arguments),
    /// A quantifier: the name of each value, the values, and what is worked out for each.
    Fold(Aggregate, Name, Box<Domain>, Box<Expr>),
    /// The local whose name is declared there.
    Local(Span),
    State(StateQuery, StateRef),
    Apply(Operation, Vec<Expr>),
}

pub(crate) enum Domain {
    List(Expr),
    Range(Range),
}

#[derive(Clone, Copy)]
pub(crate) enum StateQuery {
    In,
    Was,
    Active,
}

/// Each is described at its namesake in [`table::Expr`].
#[derive(Clone, Copy)]
pub(crate) enum Operation {
    ForEach(Message),
    ForSome(Message),
    Not,
    Logic(Logic),
    Compare(Comparison),
    /// Of a text and a constant pattern.
    Matches,
    If,
    Unary(Unary),
    Binary(Binary),
    Negate,
    Abs,
    Min,
    Max,
    /// Of the whole, and of those bounds that are written.
    Slice {
        has_start: bool,
        has_end: bool,
    },
    List,
    Format,
    Member(u32),
    /// Of a text and a constant pattern, and for `replace` a further text.
    Find,
    Replace,
    Text(TextOp),
    Sqrt,
    Floor,
    Ceil,
}

impl Expr {
    pub(crate) fn leaf(expr: table::Expr, ty: Type, span: Span) -> Self {
        Self { reads: Reads::by(&expr), kind: ExprKind::Leaf(expr), ty, span }
    }

    pub(crate) fn literal(value: impl Into<afsmc_runtime::Value>, ty: Type, span: Span) -> Self {
        Self::leaf(table::Expr::Const(value.into()), ty, span)
    }

    pub(crate) fn apply(operation: Operation, operands: Vec<Self>, ty: Type, span: Span) -> Self {
        Self { reads: Reads::of(&operands), kind: ExprKind::Apply(operation, operands), ty, span }
    }
}

/// The kinds of thing that an expression reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Reads(u8);

impl Reads {
    pub(crate) const NOTHING: Self = Self(0);
    /// The context and the time, which have a value before the start too.
    pub(crate) const CONTEXT: Self = Self(1);
    /// Active states, fields, answers and a block's own values.
    pub(crate) const RUN: Self = Self(2);
    /// `was` and `got`.
    pub(crate) const STEP: Self = Self(4);
    /// `did`.
    pub(crate) const OPS: Self = Self(8);
    /// A function's parameter, or a list's item in a quantifier.
    pub(crate) const BOUND: Self = Self(16);

    pub(crate) fn of<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> Self {
        exprs.into_iter().fold(Self::NOTHING, |reads, expr| reads | expr.reads)
    }

    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub(crate) fn by(expr: &table::Expr) -> Self {
        use table::Expr::*;
        match expr {
            Var(_) | Now => Self::CONTEXT,
            Local(_) | Field(..) | OpField(..) | Confidence | Entropy | In(_) | Active(_) => Self::RUN,
            Was(_) | Got(_) => Self::STEP,
            Did(_) => Self::OPS,
            _ => Self::NOTHING,
        }
    }

    pub(crate) fn any_of(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Reads {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
