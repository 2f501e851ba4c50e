//! Types.

use crate::{EnumId, Value};
use alloc::boxed::Box;
use serde::{Deserialize, Serialize};

/// The type of a value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    /// `bool`.
    Bool,
    /// Whole numbers from the first to the second. `int` is the widest such range.
    Whole(i64, i64),
    /// `float`.
    Float,
    /// `duration`.
    Duration,
    /// `text`.
    Text,
    /// An enum.
    Enum(EnumId),
    /// `list<T>`.
    List(Box<Type>),
}

impl Type {
    /// `int`.
    pub const INT: Self = Self::Whole(i64::MIN, i64::MAX);

    /// The type of a list's items.
    pub fn item(&self) -> Option<&Self> {
        if let Self::List(item) = self { Some(item) } else { None }
    }

    /// The type that a declaration without one gets: whole numbers make an `int`.
    pub fn widened(&self) -> Self {
        match self {
            Self::Whole(..) => Self::INT,
            Self::List(item) => Self::List(Box::new(item.widened())),
            other => other.clone(),
        }
    }

    /// The value nearest to zero or to empty.
    pub fn plainest(&self) -> Value {
        match *self {
            Self::Whole(min, max) => Value::Whole(0.max(min).min(max)),
            Self::Bool | Self::Duration | Self::Enum(_) => Value::Whole(0),
            Self::Float => Value::Float(0.0),
            Self::Text => "".into(),
            Self::List(_) => Value::from_iter([]),
        }
    }
}
