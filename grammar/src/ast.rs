//! A file as it is written.

use std::ops::Range;

/// A stretch of source text, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// Its first byte.
    pub start: u32,
    /// One past its last byte.
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of the other.
    pub fn to(self, other: Self) -> Self {
        Self { start: self.start, end: other.end }
    }

    /// Whether the other span lies within this one.
    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// Its bytes, in a text that begins at `base`.
    pub fn range_from(self, base: u32) -> Range<usize> {
        (self.start - base) as usize..(self.end - base) as usize
    }
}

/// A name or a quoted string, with its place.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Name {
    /// The name, or the string without its quotes and escapes.
    pub text: String,
    /// Where it is written.
    pub span: Span,
}

/// A file. Declarations of each kind stand in their written order.
#[derive(Debug, Default)]
pub struct File {
    /// `machine NAME`.
    pub machine: Option<Name>,
    /// `use`.
    pub imports: Vec<Import>,
    /// `enum`.
    pub enums: Vec<Enum>,
    /// `record`.
    pub records: Vec<Signature>,
    /// `component`.
    pub components: Vec<Component>,
    /// `renamed OLD -> NEW`.
    pub renames: Vec<(Name, Name)>,
    /// `param`, `var` and `let`.
    pub values: Vec<Value>,
    /// `event`.
    pub events: Vec<Event>,
    /// `op`.
    pub ops: Vec<Signature>,
    /// `probe`.
    pub probes: Vec<Probe>,
    /// `invariant`, `reachable`, `recoverable` and `leadsto`.
    pub properties: Vec<Property>,
    /// `test`.
    pub tests: Vec<Test>,
    /// Every `allow`, however deep it is written.
    pub allows: Vec<Allow>,
    /// The whole of each declaration and state, in the order of their starts.
    pub extents: Vec<Span>,
    /// What the machine holds as a state.
    pub body: Body,
}

/// `use "file"` or `use std`.
#[derive(Debug)]
pub enum Import {
    /// `use std`.
    Std(Span),
    /// `use "file"`.
    File(Name),
}

/// `allow CODE "reason"`.
#[derive(Debug)]
pub struct Allow {
    /// The warning's code.
    pub code: Name,
    /// The declaration or handler after it.
    pub covers: Span,
}

/// `enum NAME { A, B }`.
#[derive(Debug)]
pub struct Enum {
    /// Its name.
    pub name: Name,
    /// Its values.
    pub variants: Vec<Name>,
}

/// `component NAME(PARAMETERS) { .. }`.
#[derive(Debug)]
pub struct Component {
    /// All of it.
    pub span: Span,
    /// Its name and parameters.
    pub signature: Signature,
    /// Its `var`s and `let`s.
    pub values: Vec<Value>,
    /// Its properties.
    pub properties: Vec<Property>,
    /// What it holds as a state.
    pub body: Body,
}

/// `NAME: TYPE = EXPR`, after `param`, `var` or `let`.
#[derive(Debug)]
pub struct Value {
    /// Its keyword.
    pub kind: ValueKind,
    /// `pub`.
    pub is_public: bool,
    /// Its name.
    pub name: Name,
    /// Its type, if written.
    pub ty: Option<Type>,
    /// Its value.
    pub value: Expr,
    /// For a function, its parameters and the type of its result.
    pub signature: Option<Box<Signature>>,
}

/// The keyword that declares a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// `param`.
    Param,
    /// `var`.
    Var,
    /// `let`.
    Let,
    /// `let`, with parameters.
    Function,
}

/// A type.
#[derive(Debug)]
pub enum Type {
    /// A built-in type, an enum or a record.
    Named(Name),
    /// `A..=B`.
    Range(Box<Expr>, Box<Expr>),
    /// `list<T>`.
    List(Box<Type>),
    /// A mistake that has been reported.
    Error,
}

/// One event of an `event` line.
#[derive(Debug)]
pub struct Event {
    /// Its name and fields.
    pub signature: Signature,
    /// `internal`.
    pub is_internal: bool,
}

/// `NAME(field: TYPE = DEFAULT, ..)`.
#[derive(Debug, Default)]
pub struct Signature {
    /// The name.
    pub name: Name,
    /// The fields.
    pub fields: Vec<Field>,
    /// The `..` after them.
    pub other_fields: Option<Span>,
    /// `-> TYPE`, with where that is written.
    pub result: Option<(Span, Type)>,
}

/// `field: TYPE = DEFAULT`.
#[derive(Debug)]
pub struct Field {
    /// Its name.
    pub name: Name,
    /// Its type.
    pub ty: Type,
    /// Its default.
    pub default: Option<Expr>,
}

/// `probe NAME(PARAMS) { .. }`.
#[derive(Debug, Default)]
pub struct Probe {
    /// Its name and parameters.
    pub signature: Signature,
    /// `ask`.
    pub ask: Option<Expr>,
    /// `choice`.
    pub choices: Vec<Choice>,
    /// `examples`.
    pub example_files: Vec<ExampleFile>,
    /// `max_tokens`.
    pub max_tokens: Option<Expr>,
    /// `temperature`.
    pub temperature: Option<Expr>,
    /// `sample`.
    pub sample: bool,
    /// `model ROLE`.
    pub role: Option<Name>,
    /// `in conversation`.
    pub in_conversation: bool,
    /// One of its lines could not be read.
    pub is_damaged: bool,
}

/// `examples "file" label COLUMN`.
#[derive(Debug)]
pub struct ExampleFile {
    /// Its path.
    pub path: Name,
    /// The column of its labels, if one is named.
    pub label: Option<Name>,
}

/// `choice NAME "meaning" like [..]`.
#[derive(Debug)]
pub struct Choice {
    /// Its name.
    pub name: Name,
    /// Its meaning.
    pub meaning: Expr,
    /// Its examples.
    pub like: Vec<Expr>,
}

/// `invariant NAME: EXPR` and the like.
#[derive(Debug)]
pub struct Property {
    /// Its keyword.
    pub kind: PropertyKind,
    /// Its name.
    pub name: Name,
    /// Its condition; for `leadsto`, what follows the arrow.
    pub condition: Expr,
    /// For `leadsto`, what comes before the arrow.
    pub premise: Option<Expr>,
    /// `within`.
    pub within: Option<Expr>,
}

/// The keyword that declares a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PropertyKind {
    /// `invariant`.
    Invariant,
    /// `reachable`.
    Reachable,
    /// `recoverable`.
    Recoverable,
    /// `leadsto`.
    LeadsTo,
}

impl PropertyKind {
    /// How it is written.
    pub fn keyword(self) -> &'static str {
        ["invariant", "reachable", "recoverable", "leadsto"][self as usize]
    }
}

/// A state or a history.
#[derive(Debug)]
pub struct State {
    /// Its keyword.
    pub kind: StateKind,
    /// Its name.
    pub name: Name,
    /// What it holds. A history holds only its default, as `initial`.
    pub body: Body,
    /// What follows its name, if it is an instance of a component.
    pub instance: Option<Box<Instance>>,
}

/// `[i in RANGE] = COMPONENT(ARGS)`.
#[derive(Debug)]
pub struct Instance {
    /// The whole state.
    pub span: Span,
    /// The index and its values, if there is an instance for each.
    pub copies: Option<(Name, Domain)>,
    /// The component and its arguments.
    pub call: Call,
}

/// What follows the `in` of a quantifier, or of an instance's index.
#[derive(Debug)]
pub struct Domain {
    /// A list, or the start of a range.
    pub first: Expr,
    /// The end of a range, and whether that is included.
    pub end: Option<(Expr, bool)>,
}

/// `any(x in XS: BODY)` and the like.
#[derive(Debug)]
pub struct Quantifier {
    /// `any`, `all`, `count` or `sum`.
    pub word: Name,
    /// The name of each value.
    pub item: Name,
    /// The values.
    pub domain: Domain,
    /// What is worked out for each.
    pub body: Expr,
}

/// The keyword that declares a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateKind {
    /// `state`.
    Plain,
    /// `parallel`.
    Parallel,
    /// `final`.
    Final,
    /// `history`.
    History,
    /// `deep history`.
    DeepHistory,
}

impl StateKind {
    /// How it is written.
    pub fn keyword(self) -> &'static str {
        ["state", "parallel", "final", "history", "deep history"][self as usize]
    }
}

/// What a state holds.
#[derive(Debug, Default)]
pub struct Body {
    /// Its children.
    pub states: Vec<State>,
    /// `initial`.
    pub initial: Vec<Expr>,
    /// Each `entry`.
    pub entry: Vec<Action>,
    /// Each `exit`.
    pub exit: Vec<Action>,
    /// `on`, `after` and `always`.
    pub handlers: Vec<Handler>,
    /// `decide`.
    pub decide: Option<Decide>,
    /// `call`.
    pub call: Option<OpCall>,
    /// `defer`.
    pub defers: Vec<Name>,
}

impl Body {
    /// Its `decide` and its `call`.
    pub fn requests(&self) -> impl Iterator<Item = &Decide> {
        self.decide.iter().chain(self.call.iter().map(|call| &call.request))
    }
}

/// `entry { }` or `exit { }`.
#[derive(Debug)]
pub struct Action {
    /// Its keyword.
    pub span: Span,
    /// Its statements.
    pub block: Vec<Statement>,
}

/// `decide p(ARGS) if GUARD { ARMS }`.
#[derive(Debug)]
pub struct Decide {
    /// The probe and its arguments.
    pub call: Call,
    /// `if GUARD`.
    pub guard: Option<Expr>,
    /// Its arms.
    pub arms: Vec<Handler>,
    /// One of its arms could not be read.
    pub is_damaged: bool,
}

/// `call o(ARGS) if GUARD timeout T retry N backoff B { ARMS }`.
#[derive(Debug)]
pub struct OpCall {
    /// All that it has in common with a `decide`.
    pub request: Decide,
    /// `timeout`.
    pub timeout: Option<Expr>,
    /// `retry`.
    pub retry: Option<Expr>,
    /// `backoff`.
    pub backoff: Option<Expr>,
}

/// A handler, or an arm.
#[derive(Debug)]
pub struct Handler {
    /// All of it but its block.
    pub span: Span,
    /// What it waits for.
    pub trigger: Trigger,
    /// `if GUARD`.
    pub guard: Option<Expr>,
    /// What follows `->`.
    pub targets: Vec<Target>,
    /// Its statements.
    pub block: Vec<Statement>,
}

/// What a handler waits for.
#[derive(Debug)]
pub enum Trigger {
    /// `on e, f`.
    On(Vec<Name>),
    /// `after DURATION`.
    After(Expr),
    /// `always`.
    Always,
    /// `NAME >= P`.
    Choice(Name, Option<Expr>),
    /// `entropy > H`.
    Entropy(Expr),
    /// `text(t)`.
    Text(Name),
    /// `value(v) >= P`.
    Value(Name, Option<Expr>),
    /// `ok(v)`. A bare `ok` is read as a choice.
    Ok(Name),
    /// `else`.
    Else,
}

/// `s` or `.s`, after an arrow.
#[derive(Debug)]
pub struct Target {
    /// The state: a name, perhaps with members and indices after it.
    pub state: Expr,
    /// It has the dot.
    pub is_inside: bool,
}

/// A statement.
#[derive(Debug)]
pub enum Statement {
    /// `x = EXPR`, or the same for a part of `x`.
    Assign(Expr, Expr),
    /// `let x: TYPE = EXPR`.
    Let(Name, Option<Type>, Expr),
    /// Conditions with their blocks, then the `else` block.
    If(Vec<(Expr, Vec<Statement>)>, Vec<Statement>),
    /// `raise e(ARGS)`.
    Raise(Call),
    /// `do o(ARGS)`.
    Do(Call),
}

/// `NAME(ARGS)`.
#[derive(Debug)]
pub struct Call {
    /// All of it.
    pub span: Span,
    /// What is called.
    pub name: Name,
    /// Each argument, with its name if it has one.
    pub args: Vec<(Option<Name>, Expr)>,
}

/// An expression.
#[derive(Debug)]
pub struct Expr {
    /// Where it is written.
    pub span: Span,
    /// What it is.
    pub kind: ExprKind,
}

/// The kinds of expression.
#[derive(Debug)]
pub enum ExprKind {
    /// `true` or `false`.
    Bool(bool),
    /// A whole number.
    Whole(i64),
    /// A float.
    Float(f64),
    /// A number with a unit, as written but for its underscores.
    Duration(String),
    /// A text with nothing to interpolate, or a piece of one between interpolations.
    Text(String),
    /// A text's pieces and interpolations.
    Format(Vec<Expr>),
    /// `[a, b]`.
    List(Vec<Expr>),
    /// A value, or a value of an enum.
    Name(Name),
    /// `record.field`, `event.field`, `instance.name` or `Enum.VALUE`.
    Member(Box<Expr>, Name),
    /// `in STATE`.
    In(Box<Expr>),
    /// `was STATE`.
    Was(Box<Expr>),
    /// `got EVENT`.
    Got(Name),
    /// `did OP`.
    Did(Name),
    /// `not`.
    Not(Box<Expr>),
    /// Unary `-`.
    Negate(Box<Expr>),
    /// An operator between two operands.
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// The condition, the value when it holds, and the value when it does not.
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    /// `xs[i]`.
    Index(Box<Expr>, Box<Expr>),
    /// `xs[a..b]`.
    Slice(Box<Expr>, Option<Box<Expr>>, Option<Box<Expr>>),
    /// A function, or the making of a record.
    Call(Box<Call>),
    /// `any`, `all`, `count` or `sum`.
    Quantifier(Box<Quantifier>),
    /// A mistake that has been reported.
    Error,
}

/// An operator between two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`Operator::ALL` gives each one's spelling")]
pub enum Operator {
    Implies,
    Or,
    And,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Within,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    /// Every operator with its spelling, and how tightly it binds.
    pub const ALL: [(Self, &'static str, u8); 15] = [
        (Self::Implies, "implies", 1),
        (Self::Or, "or", 2),
        (Self::And, "and", 3),
        (Self::Equal, "==", 5),
        (Self::Unequal, "!=", 5),
        (Self::Less, "<", 5),
        (Self::AtMost, "<=", 5),
        (Self::Greater, ">", 5),
        (Self::AtLeast, ">=", 5),
        (Self::Within, "in", 5),
        (Self::Add, "+", 6),
        (Self::Subtract, "-", 6),
        (Self::Multiply, "*", 7),
        (Self::Divide, "/", 7),
        (Self::Remainder, "%", 7),
    ];
    /// How tightly `not` binds.
    pub const NOT_BINDING: u8 = 4;
    /// How tightly unary `-` binds.
    pub const NEGATE_BINDING: u8 = 8;

    /// The operator that is written so.
    pub(crate) fn spelt(text: &str) -> Option<Self> {
        Self::ALL.iter().find(|&&(_, spelling, _)| spelling == text).map(|&(operator, ..)| operator)
    }

    /// How it is written.
    pub fn spelling(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// How tightly it binds: higher is tighter.
    pub fn binding(self) -> u8 {
        Self::ALL[self as usize].2
    }

    /// Whether it is a comparison or `in`, which do not chain.
    pub fn compares(self) -> bool {
        self.binding() == Self::Equal.binding()
    }
}

/// `test "name" { .. }`.
#[derive(Debug)]
pub struct Test {
    /// Its name.
    pub name: Name,
    /// Its lines.
    pub lines: Vec<TestLine>,
}

/// A line of a test.
#[derive(Debug)]
pub struct TestLine {
    /// Where it is written; for `repeat`, up to its block.
    pub span: Span,
    /// What it does.
    pub kind: TestLineKind,
}

/// The kinds of line in a test.
#[derive(Debug)]
pub enum TestLineKind {
    /// `set PARAM = VALUE`.
    Set(Name, Expr),
    /// `send e(ARGS)`.
    Send(Call),
    /// `wait 5s`.
    Wait(Expr),
    /// `answer PROBE ..`.
    Answer(Name, TestAnswer),
    /// `reply OP VALUE`, or `reply OP error "why"`.
    Reply(Name, Result<Option<Expr>, Option<Expr>>),
    /// `repeat N { }`.
    Repeat(Expr, Vec<TestLine>),
    /// `expect EXPR`.
    Expect(Expr),
    /// `expect refused` and the like.
    ExpectOutcome(Name),
    /// `expect do o(ARGS)`.
    ExpectOp(Call),
    /// `expect no o`.
    ExpectNoOp(Name),
}

/// What follows `answer PROBE`.
#[derive(Debug)]
pub enum TestAnswer {
    /// `CHOICE CONFIDENCE`.
    Choice(Name, Expr),
    /// `VALUE CONFIDENCE`, unless the value is one word.
    Value(Expr, Expr),
    /// `"text"`.
    Text(Expr),
    /// `error`.
    Error,
}
