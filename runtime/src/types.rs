//! Which values a type has, and how each is shown.

use crate::Value;
use crate::duration::Seconds;
use crate::ir::{Field, Parts, Type};
use core::fmt;

impl Type {
    /// The least and the greatest value, for the types that [`Value::Whole`] holds.
    #[inline(always)]
    pub fn bounds(&self, parts: &Parts) -> Option<(i64, i64)> {
        match *self {
            Self::Bool => Some((0, 1)),
            Self::Whole(min, max) => Some((min, max)),
            Self::Duration => Some((i64::MIN, i64::MAX)),
            Self::Enum(id) => Some((0, parts.enums[id].variants.len() as i64 - 1)),
            Self::Float | Self::Text | Self::List(_) | Self::Record(_) => None,
        }
    }

    /// The value nearest to zero or to empty.
    pub fn plainest(&self, parts: &Parts) -> Value {
        match *self {
            Self::Whole(min, max) => Value::Whole(0.max(min).min(max)),
            Self::Bool | Self::Duration | Self::Enum(_) => Value::Whole(0),
            Self::Float => Value::Float(0.0),
            Self::Text => "".into(),
            Self::List(_) => Value::from_iter([]),
            Self::Record(id) => parts.records[id].fields.iter().map(|field| field.plainest(parts)).collect(),
        }
    }

    /// Whether the value is one of this type.
    #[inline(always)]
    pub fn admits(&self, value: &Value, parts: &Parts) -> bool {
        match *value {
            Value::Whole(number) => self.bounds(parts).is_some_and(|(min, max)| min <= number && number <= max),
            _ => self.admits_other(value, parts),
        }
    }

    fn admits_other(&self, value: &Value, parts: &Parts) -> bool {
        match (self, value) {
            (Self::Float, Value::Float(number)) => number.is_finite(),
            (Self::Text, Value::Text(_)) => true,
            (Self::List(item), Value::List(list)) => list.iter().all(|value| item.admits(value, parts)),
            (&Self::Record(id), Value::List(list)) => {
                let fields = &parts.records[id].fields;
                fields.len() == list.len()
                    && fields.iter().zip(list.iter()).all(|(field, own)| field.ty.admits(own, parts))
            }
            _ => false,
        }
    }

    /// The type as it is written in a source file.
    pub fn name<'a>(&'a self, parts: &'a Parts) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| self.write_name(parts, f))
    }

    fn write_name(&self, parts: &Parts, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Whole(i64::MIN, i64::MAX) => f.write_str("int"),
            Self::Whole(min, max) => write!(f, "{min}..={max}"),
            Self::Float => f.write_str("float"),
            Self::Duration => f.write_str("duration"),
            Self::Text => f.write_str("text"),
            Self::Enum(id) => f.write_str(&parts.enums[*id].name),
            Self::List(item) => write!(f, "list<{}>", item.name(parts)),
            Self::Record(id) => f.write_str(&parts.records[*id].name),
        }
    }
}

impl Field {
    /// Its default, or else the plainest value of its type.
    pub fn plainest(&self, parts: &Parts) -> Value {
        self.default.clone().unwrap_or_else(|| self.ty.plainest(parts))
    }
}

/// A value with its type. It displays as a source literal, and serialises as its JSON form.
#[derive(Clone, Copy)]
pub struct Shown<'a> {
    /// The value.
    pub value: &'a Value,
    /// Its type.
    pub ty: &'a Type,
    /// The table that declares the enums and records.
    pub parts: &'a Parts,
}

impl Parts {
    /// A value with its type, for display or for JSON.
    pub fn show<'a>(&'a self, value: &'a Value, ty: &'a Type) -> Shown<'a> {
        Shown { value, ty, parts: self }
    }
}

impl<'a> Shown<'a> {
    /// As `{..}` puts it into a text: like the literal, but a text has no quotes.
    pub fn plain(self) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| match self.value {
            Value::Text(text) => f.write_str(text),
            _ => write!(f, "{self}"),
        })
    }

    /// A record's fields with their names. Another value has none.
    pub fn fields(self) -> impl Iterator<Item = (&'a str, Self)> {
        let record =
            if let (&Type::Record(id), Value::List(list)) = (self.ty, self.value) { Some((id, list)) } else { None };
        let fields =
            record.into_iter().flat_map(move |(id, list)| self.parts.records[id].fields.iter().zip(list.iter()));
        fields.map(move |(field, value)| (field.name.as_str(), self.parts.show(value, &field.ty)))
    }

    /// The variant's name, if this is a value of an enum.
    pub fn variant(self) -> Option<&'a str> {
        let Type::Enum(id) = self.ty else { return None };
        let position = usize::try_from(self.value.as_whole()?).ok()?;
        Some(self.parts.enums[*id].variants.get(position)?)
    }
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.ty, self.value) {
            (Type::Bool, Value::Whole(truth)) => write!(f, "{}", *truth != 0),
            (Type::Duration, Value::Whole(micros)) => write!(f, "{}", Seconds(*micros)),
            (Type::Enum(_), _) => f.write_str(self.variant().unwrap_or("?")),
            (_, Value::Whole(number)) => write!(f, "{number}"),
            (_, Value::Float(number)) => write!(f, "{number:?}"),
            (_, Value::Text(text)) => write!(f, "{text:?}"),
            (Type::List(ty), Value::List(list)) => {
                f.write_str("[")?;
                for (position, value) in list.iter().enumerate() {
                    let comma = if position == 0 { "" } else { ", " };
                    write!(f, "{comma}{}", self.parts.show(value, ty))?;
                }
                f.write_str("]")
            }
            (Type::Record(id), _) => {
                write!(f, "{}(", self.parts.records[*id].name)?;
                for (position, (name, value)) in self.fields().enumerate() {
                    write!(f, "{}{name}: {value}", if position == 0 { "" } else { ", " })?;
                }
                f.write_str(")")
            }
            _ => f.write_str("?"),
        }
    }
}
