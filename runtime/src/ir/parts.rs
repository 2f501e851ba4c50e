//! Declarations and states. See `table/stored.rs` before changing them.

use super::{Pattern, Statement, Type, Typed};
use crate::Value;
use crate::ids::*;
use alloc::string::String;
use alloc::vec::Vec;
use serde::{Deserialize, Serialize};

/// Everything that a machine declares, by id. A [`Table`](crate::Table) is a `Parts` that has been validated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parts {
    /// The states; the first is the machine itself.
    pub states: Arena<StateId, State>,
    /// The handlers. Those of one state stand in their written order.
    pub handlers: Arena<HandlerId, Handler>,
    /// The events; the first two are built in.
    pub events: Arena<EventId, Event>,
    /// The ops.
    pub ops: Arena<OpId, Signature>,
    /// The probes.
    pub probes: Arena<ProbeId, Probe>,
    /// The enums.
    pub enums: Arena<EnumId, Enum>,
    /// The records.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub records: Arena<RecordId, Signature>,
    /// The functions. Every use of one has been written out, so they serve only for lines that are typed later.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub functions: Arena<FunctionId, Function>,
    /// Each `renamed OLD -> NEW`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub renames: Vec<(String, String)>,
    /// The context.
    pub vars: Arena<VarId, Var>,
    /// The `param`s and top-level `let`s.
    pub named: Arena<NamedId, Named>,
    /// The `pub` values, as written: each is an [`Expr::Var`](super::Expr::Var) or an [`Expr::Named`](super::Expr::Named).
    pub public: Vec<(String, ExprId)>,
    /// The properties.
    pub properties: Arena<PropertyId, Property>,
    /// The names of the blocks' own values.
    pub locals: Arena<LocalId, String>,
    /// The expressions.
    pub exprs: Arena<ExprId, Typed>,
    /// The blocks.
    pub blocks: Arena<BlockId, Vec<Statement>>,
    /// The regular expressions.
    #[serde(deserialize_with = "Pattern::read_all")]
    pub patterns: Arena<PatternId, Pattern>,
    /// Whether it says `use std`. Without that, an op with a standard op's name is the machine's own.
    pub uses_std: bool,
}

impl Parts {
    /// The machine's name.
    pub fn name(&self) -> &str {
        &self.states[StateId::ROOT].name
    }

    /// The state, then its parent, and so on up to the machine.
    pub fn lineage(&self, state: StateId) -> impl Iterator<Item = StateId> + '_ {
        core::iter::successors(Some(state), |&state| self.states[state].parent)
    }

    /// The probe that a state asks.
    pub fn probe_of(&self, state: StateId) -> Option<ProbeId> {
        Some(self.states[state].decide.as_ref()?.probe)
    }

    /// The op that a state calls.
    pub fn op_of(&self, state: StateId) -> Option<OpId> {
        Some(self.states[state].call.as_ref()?.op)
    }

    /// Whether a handler is one that a `call` stands for, and so is not written in the source.
    pub fn is_implicit(&self, handler: HandlerId) -> bool {
        self.states[self.handlers[handler].source]
            .call
            .as_ref()
            .is_some_and(|call| call.handlers().any(|own| own == handler))
    }
}

/// A state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// Its name, which no other state has.
    pub name: String,
    /// The state around it. Only the machine has none.
    pub parent: Option<StateId>,
    /// Its kind.
    pub kind: StateKind,
    /// Where to start, in ascending order; for a history, the default. Empty means the first child.
    pub initial: Vec<StateId>,
    /// `entry`.
    pub entry: Option<BlockId>,
    /// `exit`.
    pub exit: Option<BlockId>,
    /// `decide`. Its arms are among the handlers.
    pub decide: Option<Decide>,
    /// `call`, if it has no `decide`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<Call>,
    /// `defer`.
    pub defers: Vec<EventId>,
}

impl State {
    /// Whether entering it opens a request: a question or a call.
    pub fn has_request(&self) -> bool {
        self.decide.is_some() || self.call.is_some()
    }
}

/// The kind of a state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StateKind {
    /// At most one child is active.
    #[default]
    Plain,
    /// All children are active.
    Parallel,
    /// It completes its parent.
    Final,
    /// A target that stands for the child in which its parent was left.
    History,
    /// A target that stands for the leaves in which its parent was left.
    DeepHistory,
}

impl StateKind {
    /// Whether it is only a target, and never active.
    pub fn is_history(self) -> bool {
        matches!(self, Self::History | Self::DeepHistory)
    }

    /// The words that declare it.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Plain => "state",
            Self::Parallel => "parallel",
            Self::Final => "final",
            Self::History => "history",
            Self::DeepHistory => "deep history",
        }
    }
}

/// The question that a state asks when it is entered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decide {
    /// The probe.
    pub probe: ProbeId,
    /// An argument for each of its parameters.
    pub args: Vec<ExprId>,
    /// It is asked only if this holds when the step ends.
    pub guard: Option<ExprId>,
}

/// The op that a state sends out when it is entered, and whose reply it waits for.
///
/// What it reads and writes is spelt out in handlers and vars of its own, so that an analysis of those sees all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The op.
    pub op: OpId,
    /// The arguments as they are written.
    pub args: Vec<ExprId>,
    /// A [`Trigger::Send`]. If its guard holds, its block sends the first try.
    pub send: HandlerId,
    /// An `after` that runs during each try.
    pub timeout: HandlerId,
    /// `retry`, unless that is 0.
    pub retry: Option<Retry>,
}

/// How a call is tried again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    /// How many more tries there may be.
    pub count: u32,
    /// The first pause, as it is written.
    pub backoff: ExprId,
    /// An `after` that a failed try arms, if its guard holds. Its block sends the next try.
    pub pause: HandlerId,
    /// The vars that hold the try's number and the arguments. They get their first values back when the call ends.
    pub vars: Vec<VarId>,
}

impl Call {
    /// The handlers that it stands for.
    pub fn handlers(&self) -> impl Iterator<Item = HandlerId> + use<> {
        [self.send, self.timeout].into_iter().chain(self.pause())
    }

    /// The timer between two tries.
    pub fn pause(&self) -> Option<HandlerId> {
        self.retry.as_ref().map(|retry| retry.pause)
    }

    /// The vars that it keeps for its further tries.
    pub fn vars(&self) -> &[VarId] {
        self.retry.as_ref().map_or(&[], |retry| &retry.vars)
    }
}

/// A row of the transition table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handler {
    /// The state that it is written in.
    pub source: StateId,
    /// What it waits for.
    pub trigger: Trigger,
    /// `if GUARD`.
    pub guard: Option<ExprId>,
    /// Its targets in ascending order; none without an arrow.
    pub targets: Vec<StateId>,
    /// `-> .s`: the source is not left.
    pub stays_inside: bool,
    /// Its statements.
    pub block: Option<BlockId>,
}

/// What a handler waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// `on e, f`.
    On(Vec<EventId>),
    /// `after DURATION`.
    After(ExprId),
    /// `always`.
    Always,
    /// The choice at this position won, with at least this confidence.
    Choice(u32, f64),
    /// The entropy is above this.
    Entropy(f64),
    /// A text was generated.
    Text(LocalId),
    /// A probe gave a value, with at least this confidence.
    Value(LocalId, f64),
    /// No other arm fitted.
    Else,
    /// A call has been opened.
    Send,
    /// A call has succeeded, with a value if its op has a type.
    Ok(Option<LocalId>),
    /// The `else` of a call, with its `reason`.
    Failed(LocalId),
}

impl Trigger {
    /// The local that it gives a value.
    pub fn local(&self) -> Option<LocalId> {
        match *self {
            Self::Text(local) | Self::Value(local, _) | Self::Ok(Some(local)) | Self::Failed(local) => Some(local),
            _ => None,
        }
    }

    /// Whether it belongs to its state's request: an arm of a `decide` or a `call`, or a call's sending.
    pub fn is_arm(&self) -> bool {
        !matches!(self, Self::On(_) | Self::After(_) | Self::Always)
    }
}

/// The name and fields of an event, an op or a probe.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    /// The name.
    pub name: String,
    /// The fields, as written.
    pub fields: Vec<Field>,
    /// What a call of the op, or a probe that gives a value, comes back with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Type>,
    /// For an event or a record, whether other fields in its JSON are ignored.
    #[serde(default, skip_serializing_if = "core::ops::Not::not")]
    pub is_open: bool,
}

/// A `let` with parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    /// Its name and parameters.
    pub signature: Signature,
    /// The locals that stand for those in its body.
    pub parameters: Vec<LocalId>,
    /// Its body.
    pub body: ExprId,
}

/// A field of an event or an op, or a parameter of a probe.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Its value where none is given.
    pub default: Option<Value>,
}

/// An event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Its name and fields.
    pub signature: Signature,
    /// Only the machine may raise it.
    pub internal: bool,
}

/// A question for a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// Its name and parameters.
    pub signature: Signature,
    /// `ask`.
    pub ask: String,
    /// Its choices; none if it generates a text or gives a value.
    pub choices: Vec<Choice>,
    /// `max_tokens`, if it generates a text.
    pub max_tokens: Option<u32>,
    /// Its examples, from `like` and from files.
    pub examples: Vec<Example>,
    /// `temperature`.
    pub temperature: f64,
    /// `sample`.
    pub sample: bool,
    /// `model ROLE`.
    pub role: Option<String>,
    /// `in conversation`.
    pub in_conversation: bool,
}

impl Probe {
    /// The position of the choice with this name.
    pub fn choice_named(&self, name: &str) -> Option<usize> {
        self.choices.iter().position(|choice| choice.name == name)
    }

    /// The entropy of an even spread over its choices. No answer has more.
    pub fn most_entropy(&self) -> f64 {
        libm::log(self.choices.len().max(1) as f64)
    }
}

/// One of the answers that a probe allows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// Its name.
    pub name: String,
    /// What it means, for the model.
    pub meaning: String,
}

/// Arguments for a probe, with the right answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// Each argument, as the model is shown it.
    pub args: Vec<String>,
    /// The position of the right choice, or none for "none of these".
    pub choice: Option<u32>,
    /// For a probe that gives a value, the right one, unless the text holds none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
}

/// An enum.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enum {
    /// Its name.
    pub name: String,
    /// Its values, least first.
    pub variants: Vec<String>,
}

impl Enum {
    /// Its value with this name.
    pub(crate) fn value_named(&self, name: &str) -> Option<Value> {
        self.variants.iter().position(|variant| variant == name).map(|position| Value::Whole(position as i64))
    }
}

/// A `var`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Var {
    /// Its name.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// Its value at the start.
    pub initial: Value,
}

/// A `param` or a top-level `let`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Named {
    /// Its name.
    pub name: String,
    /// Whether it is a `param`.
    pub is_param: bool,
    /// What it stands for.
    pub expr: ExprId,
}

/// A property.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Property {
    /// Its name.
    pub name: String,
    /// What it claims of its condition.
    pub kind: PropertyKind,
    /// The condition.
    pub expr: ExprId,
}

impl Property {
    /// Its premise if it has one, and its condition.
    pub fn exprs(&self) -> impl Iterator<Item = ExprId> + use<> {
        let premise = if let PropertyKind::LeadsTo { premise, .. } = self.kind { Some(premise) } else { None };
        premise.into_iter().chain([self.expr])
    }
}

/// What a property claims of its condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PropertyKind {
    /// It holds after every step.
    Invariant,
    /// Some run makes it hold.
    Reachable,
    /// Every run can be continued so that it holds.
    Recoverable,
    /// Whenever the premise holds after a step, it holds after that step or a later one.
    LeadsTo {
        /// What comes before the arrow.
        premise: ExprId,
        /// At most so many microseconds later. It is not negative.
        within: Option<i64>,
    },
}

impl PropertyKind {
    /// The word that declares it.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Invariant => "invariant",
            Self::Reachable => "reachable",
            Self::Recoverable => "recoverable",
            Self::LeadsTo { .. } => "leadsto",
        }
    }
}

impl Named {
    /// Whether it is a use of a function, written out. Its name is then that use, as in `total(order)`.
    pub fn is_call(&self) -> bool {
        self.name.ends_with(')')
    }
}
