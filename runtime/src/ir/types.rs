//! Types.

use crate::{EnumId, RecordId};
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
    /// A record. Its value is a list of its fields' values.
    Record(RecordId),
}

impl Type {
    /// `int`.
    pub const INT: Self = Self::Whole(i64::MIN, i64::MAX);

    /// The type of a list's items.
    pub fn item(&self) -> Option<&Self> {
        if let Self::List(item) = self { Some(item) } else { None }
    }

    /// The record that it is, or that its innermost list holds.
    pub fn record(&self) -> Option<RecordId> {
        if let Self::Record(id) = *self { Some(id) } else { self.item()?.record() }
    }

    /// The type that a declaration without one gets: whole numbers make an `int`.
    pub fn widened(&self) -> Self {
        match self {
            Self::Whole(..) => Self::INT,
            Self::List(item) => Self::List(Box::new(item.widened())),
            other => other.clone(),
        }
    }
}
