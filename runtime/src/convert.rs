//! Rust values as a machine's values, and back. Neither way allocates, except for a text, a list or a record.

use crate::json::{read_value, write_value};
use crate::table::Parts;
use crate::{Shown, Type, Value};
use alloc::string::{String, ToString};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Something that can be given for an event's field. A `&str` serves for a text and for an enum's value.
pub trait ToValue {
    /// The value of this type that it stands for, if there is one.
    fn to_value(&self, ty: &Type, parts: &Parts) -> Option<Value>;
}

/// Something that a machine's value can be read as. A `String` serves for a text and for an enum's value.
///
/// For an enum of your own, match on [`Shown::variant`].
pub trait FromValue: Sized {
    /// The value, if it is of a fitting type.
    fn from_value(shown: Shown<'_>) -> Option<Self>;
}

impl ToValue for bool {
    fn to_value(&self, ty: &Type, _: &Parts) -> Option<Value> {
        (*ty == Type::Bool).then(|| (*self).into())
    }
}

impl FromValue for bool {
    fn from_value(shown: Shown<'_>) -> Option<Self> {
        (*shown.ty == Type::Bool).then(|| *shown.value == true.into())
    }
}

macro_rules! whole_numbers {
    ($($number:ty),*) => {$(
        impl ToValue for $number {
            #[inline]
            fn to_value(&self, ty: &Type, _: &Parts) -> Option<Value> {
                match ty {
                    Type::Whole(..) => i64::try_from(*self).ok().map(Value::Whole),
                    Type::Float => Some((*self as f64).into()),
                    _ => None,
                }
            }
        }

        impl FromValue for $number {
            fn from_value(shown: Shown<'_>) -> Option<Self> {
                shown.value.as_whole().filter(|_| matches!(shown.ty, Type::Whole(..)))?.try_into().ok()
            }
        }
    )*};
}

whole_numbers!(u8, u16, u32, u64, usize, i8, i16, i32, i64);

impl ToValue for f64 {
    fn to_value(&self, ty: &Type, _: &Parts) -> Option<Value> {
        (*ty == Type::Float).then(|| (*self).into())
    }
}

impl ToValue for f32 {
    fn to_value(&self, ty: &Type, parts: &Parts) -> Option<Value> {
        f64::from(*self).to_value(ty, parts)
    }
}

impl FromValue for f64 {
    fn from_value(shown: Shown<'_>) -> Option<Self> {
        shown.value.as_float().or_else(|| i64::from_value(shown).map(|number| number as f64))
    }
}

impl ToValue for Duration {
    fn to_value(&self, ty: &Type, _: &Parts) -> Option<Value> {
        i64::try_from(self.as_micros()).ok().filter(|_| *ty == Type::Duration).map(Value::Whole)
    }
}

impl FromValue for Duration {
    fn from_value(shown: Shown<'_>) -> Option<Self> {
        shown.value.as_whole().filter(|_| *shown.ty == Type::Duration)?.try_into().ok().map(Self::from_micros)
    }
}

impl ToValue for str {
    fn to_value(&self, ty: &Type, parts: &Parts) -> Option<Value> {
        match ty {
            Type::Text => Some(self.into()),
            Type::Enum(id) => parts.enums[*id].value_named(self),
            _ => None,
        }
    }
}

impl ToValue for String {
    fn to_value(&self, ty: &Type, parts: &Parts) -> Option<Value> {
        self.as_str().to_value(ty, parts)
    }
}

impl FromValue for String {
    fn from_value(shown: Shown<'_>) -> Option<Self> {
        shown.value.as_text().or_else(|| shown.variant()).map(Self::from)
    }
}

/// Shares the machine's own text, so it does not allocate.
impl FromValue for Arc<String> {
    fn from_value(shown: Shown<'_>) -> Option<Self> {
        if let Value::Text(text) = shown.value { Some(text.clone()) } else { None }
    }
}

impl<T: ToValue> ToValue for [T] {
    fn to_value(&self, ty: &Type, parts: &Parts) -> Option<Value> {
        let Type::List(item_type) = ty else { return None };
        self.iter().map(|item| item.to_value(item_type, parts)).collect()
    }
}

impl<T: ToValue, const N: usize> ToValue for [T; N] {
    fn to_value(&self, ty: &Type, parts: &Parts) -> Option<Value> {
        self.as_slice().to_value(ty, parts)
    }
}

impl<T: ToValue> ToValue for Vec<T> {
    fn to_value(&self, ty: &Type, parts: &Parts) -> Option<Value> {
        self.as_slice().to_value(ty, parts)
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(shown: Shown<'_>) -> Option<Self> {
        let (Type::List(item_type), Value::List(list)) = (shown.ty, shown.value) else { return None };
        list.iter().map(|item| T::from_value(shown.parts.show(item, item_type))).collect()
    }
}

/// A type of your own, such as a struct for a record, that goes in and out by way of its JSON form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Serde<T>(pub T);

impl<T: Serialize> ToValue for Serde<T> {
    fn to_value(&self, ty: &Type, parts: &Parts) -> Option<Value> {
        read_value(&serde_json::to_value(&self.0).ok()?, ty, parts).ok()
    }
}

impl<T: DeserializeOwned> FromValue for Serde<T> {
    fn from_value(shown: Shown<'_>) -> Option<Self> {
        serde_json::from_value(write_value(shown.value, shown.ty, shown.parts)).ok().map(Self)
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self, ty: &Type, parts: &Parts) -> Option<Value> {
        (**self).to_value(ty, parts)
    }
}

/// Why a value, a field or a state could not be read by its name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    /// Nothing of this kind has the name.
    #[error("there is no {kind} `{name}`")]
    Unknown {
        /// What was looked for.
        kind: &'static str,
        /// The name.
        name: String,
    },
    /// It cannot be read as the Rust type that was asked for.
    #[error("`{name}` is {found}, which cannot be read as `{wanted}`")]
    Unfit {
        /// The name.
        name: String,
        /// Its value, or why it has none.
        found: String,
        /// The Rust type.
        wanted: &'static str,
    },
}

impl Shown<'_> {
    /// The value as a Rust type. The name is for the error.
    pub fn read<T: FromValue>(self, name: &str) -> Result<T, NameError> {
        T::from_value(self).ok_or_else(|| NameError::Unfit {
            name: name.into(),
            found: self.to_string(),
            wanted: core::any::type_name::<T>(),
        })
    }
}
