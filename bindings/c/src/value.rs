//! Values as C holds them.

use afsmc_runtime::duration::Seconds;
use afsmc_runtime::json::read_value;
use afsmc_runtime::table::Parts;
use afsmc_runtime::{FromValue, Shown, ToValue, Type, Value};
use serde_json::Value as Json;
use std::ffi::c_char;

pub(crate) const BOOL: i32 = 0;
pub(crate) const INT: i32 = 1;
pub(crate) const FLOAT: i32 = 2;
pub(crate) const DURATION: i32 = 3;
pub(crate) const TEXT: i32 = 4;
pub(crate) const JSON: i32 = 5;

/// `afsmc_value`. Its kind is a number and no enum, since C may put anything there.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Raw {
    pub(crate) kind: i32,
    pub(crate) integer: i64,
    pub(crate) real: f64,
    pub(crate) text: *const c_char,
    pub(crate) length: usize,
}

impl Raw {
    pub(crate) const fn of(kind: i32, integer: i64) -> Self {
        Self { kind, integer, real: 0.0, text: std::ptr::null(), length: 0 }
    }
}

/// A value from C, with its text read.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a>(pub(crate) &'a Raw, pub(crate) &'a str);

impl Given<'_> {
    /// As a reply's line would have it.
    pub(crate) fn to_json(self) -> Result<Json, String> {
        let Self(raw, text) = self;
        match raw.kind {
            BOOL => Ok((raw.integer != 0).into()),
            INT => Ok(raw.integer.into()),
            FLOAT => Ok(raw.real.into()),
            DURATION => Ok(Seconds(raw.integer).to_string().into()),
            TEXT => Ok(text.into()),
            JSON => serde_json::from_str(text).map_err(|flaw| format!("the value is not JSON: {flaw}")),
            _ => Err("the value is of no kind".into()),
        }
    }
}

impl ToValue for Given<'_> {
    fn to_value(&self, ty: &Type, parts: &Parts) -> Option<Value> {
        let Self(raw, text) = self;
        match raw.kind {
            BOOL => (raw.integer != 0).to_value(ty, parts),
            INT => raw.integer.to_value(ty, parts),
            FLOAT => raw.real.to_value(ty, parts),
            DURATION => (*ty == Type::Duration).then_some(Value::Whole(raw.integer)),
            TEXT => text.to_value(ty, parts),
            JSON => read_value(&serde_json::from_str(text).ok()?, ty, parts).ok(),
            _ => None,
        }
    }
}

/// A value for C, with the text that it points at.
pub(crate) struct Lent {
    pub(crate) raw: Raw,
    _text: String,
}

impl Lent {
    pub(crate) fn new(shown: Shown<'_>) -> Self {
        let number = |raw| Self { raw, _text: String::new() };
        let (kind, mut text) = match (shown.ty, shown.value) {
            (Type::Bool, &Value::Whole(truth)) => return number(Raw::of(BOOL, truth)),
            (Type::Duration, &Value::Whole(micros)) => return number(Raw::of(DURATION, micros)),
            (Type::Whole(..), &Value::Whole(whole)) => return number(Raw::of(INT, whole)),
            (_, &Value::Float(real)) => return number(Raw { real, ..Raw::of(FLOAT, 0) }),
            (Type::Text | Type::Enum(_), _) => (TEXT, shown.plain().to_string()),
            _ => (JSON, serde_json::to_string(&shown).unwrap_or_default()),
        };
        let length = text.len();
        text.push('\0');
        Self { raw: Raw { text: text.as_ptr().cast(), length, ..Raw::of(kind, 0) }, _text: text }
    }
}

impl FromValue for Lent {
    fn from_value(shown: Shown<'_>) -> Option<Self> {
        Some(Self::new(shown))
    }
}
