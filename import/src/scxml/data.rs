//! The data model: gives each value one type, and says an ECMAScript expression in our language.

use super::script::{Expr, Outcome};
use crate::finding::excerpt;
use crate::names::{escaped, legal, quoted};
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Type {
    Bool,
    Int,
    Float,
    Text,
}

impl Type {
    pub(super) fn name(self) -> &'static str {
        ["bool", "int", "float", "text"][self as usize]
    }

    pub(super) fn zero(self) -> &'static str {
        ["false", "0", "0.0", "\"\""][self as usize]
    }

    fn is_number(self) -> bool {
        matches!(self, Self::Int | Self::Float)
    }

    /// The type that holds the values of both.
    pub(super) fn join(self, other: Self) -> Option<Self> {
        (self == other || self.is_number() && other.is_number()).then(|| self.max(other))
    }
}

/// How tightly an expression of ours holds together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Atom,
}

/// An expression in our language.
pub(super) struct Code {
    pub(super) text: String,
    pub(super) ty: Type,
    level: Level,
}

impl Code {
    fn atom(text: String, ty: Type) -> Self {
        Self { text, ty, level: Level::Atom }
    }

    fn at(&self, level: Level) -> String {
        if self.level < level { format!("({})", self.text) } else { self.text.clone() }
    }

    /// What stands for it between the quotes of a text.
    pub(super) fn interpolated(&self) -> String {
        let is_one_text = self.level == Level::Atom && self.text.starts_with('"');
        if is_one_text { self.text[1..self.text.len() - 1].into() } else { format!("{{{}}}", self.text) }
    }
}

/// What the expressions of a document can name.
#[derive(Default)]
pub(super) struct Scope {
    /// Our name for each `<data>`, and its type once that is known.
    pub(super) vars: HashMap<String, (String, Option<Type>)>,
    /// The types of the fields of `_event.data`, as their uses tell them.
    pub(super) fields: HashMap<String, Type>,
    /// Our name for each state's id.
    pub(super) states: HashMap<String, String>,
    /// Inside a transition: the event's name in the original, and here.
    pub(super) event: Option<(String, String)>,
    /// The fields that were read since this was last emptied.
    pub(super) read_fields: BTreeMap<String, String>,
    /// Whether a divisor may be zero, since this was last reset.
    pub(super) may_divide_by_zero: bool,
}

impl Scope {
    /// By ECMAScript's rules for what counts as true.
    pub(super) fn condition(&mut self, expr: &Expr) -> Outcome<Code> {
        let (text, level) = match expr {
            Expr::Not(inner) => (format!("not {}", self.condition(inner)?.at(Level::Sum)), Level::Not),
            Expr::Binary(operator @ ("&&" | "||"), both) => {
                let (word, level) = if *operator == "&&" { ("and", Level::And) } else { ("or", Level::Or) };
                let (left, right) = (self.condition(&both[0])?, self.condition(&both[1])?);
                (format!("{} {word} {}", left.at(level), right.at(level)), level)
            }
            _ => match self.value(expr, Some(Type::Bool))? {
                code @ Code { ty: Type::Bool, .. } => return Ok(code),
                code => (format!("{} != {}", code.at(Level::Sum), code.ty.zero()), Level::Comparison),
            },
        };
        Ok(Code { text, ty: Type::Bool, level })
    }

    /// `hint` is the type that a field of the event has, if nothing has told that yet.
    pub(super) fn value(&mut self, expr: &Expr, hint: Option<Type>) -> Outcome<Code> {
        Ok(match expr {
            Expr::Number(whole) if whole.fract() == 0.0 && *whole < 9e15 => Code::atom(whole.to_string(), Type::Int),
            Expr::Number(number) => Code::atom(format!("{number:?}"), Type::Float),
            Expr::Text(text) => Code::atom(quoted(text), Type::Text),
            Expr::Bool(truth) => Code::atom(truth.to_string(), Type::Bool),
            Expr::Path(path) => self.path(path, hint)?,
            Expr::Call(function, arguments) => self.call(function, arguments)?,
            Expr::Not(_) => self.condition(expr)?,
            Expr::Negate(inner) => {
                let inner = self.number(inner)?;
                Code { text: format!("-{}", inner.at(Level::Atom)), ty: inner.ty, level: Level::Product }
            }
            Expr::Binary(operator @ ("&&" | "||"), both) => match self.pair(&both[..], Some(Type::Bool))? {
                (Code { ty: Type::Bool, .. }, Code { ty: Type::Bool, .. }) => self.condition(expr)?,
                _ => return Err(format!("`{operator}` gives one of its sides here, and not a truth value")),
            },
            Expr::Binary(operator, both) => self.binary(operator, both)?,
            Expr::Conditional(parts) => {
                let (condition, (then, otherwise)) = (self.condition(&parts[0])?, self.pair(&parts[1..], hint)?);
                let text = format!("if {} {{ {} }} else {{ {} }}", condition.text, then.text, otherwise.text);
                Code { text, ty: then.ty.join(otherwise.ty).ok_or("its two results differ in type")?, level: Level::Or }
            }
        })
    }

    fn number(&mut self, expr: &Expr) -> Outcome<Code> {
        let code = self.value(expr, Some(Type::Float))?;
        if code.ty.is_number() { Ok(code) } else { Err(format!("`{}` is not a number", excerpt(&code.text))) }
    }

    /// Two values, each of which can tell the other's type.
    fn pair(&mut self, both: &[Expr], hint: Option<Type>) -> Outcome<(Code, Code)> {
        let is_untyped = |expr: &Expr| field_of(expr).is_some_and(|field| !self.fields.contains_key(field));
        if is_untyped(&both[0]) {
            let right = self.value(&both[1], hint)?;
            return Ok((self.value(&both[0], Some(right.ty))?, right));
        }
        let left = self.value(&both[0], hint)?;
        let right = self.value(&both[1], Some(left.ty))?;
        Ok((left, right))
    }

    fn binary(&mut self, operator: &str, both: &[Expr; 2]) -> Outcome<Code> {
        let (left, right) = self.pair(both, Some(Type::Float))?;
        let is_divisor_safe = matches!(both[1], Expr::Number(divisor) if divisor != 0.0);
        self.may_divide_by_zero |= matches!(operator, "/" | "%") && !is_divisor_safe;
        let (operator, ty, level) = match (operator, left.ty.join(right.ty)) {
            ("+", _) if left.ty.max(right.ty) == Type::Text => {
                if left.ty.min(right.ty) == Type::Float {
                    return Err("a number that may have a fraction is spelt differently here".into());
                }
                return Ok(Code::atom(format!("\"{}{}\"", left.interpolated(), right.interpolated()), Type::Text));
            }
            ("==" | "===" | "!=" | "!==", Some(_)) => (&operator[..2], Type::Bool, Level::Comparison),
            ("<" | "<=" | ">" | ">=", Some(Type::Int | Type::Float)) => (operator, Type::Bool, Level::Comparison),
            ("+" | "-", Some(ty @ (Type::Int | Type::Float))) => (operator, ty, Level::Sum),
            ("*", Some(ty @ (Type::Int | Type::Float))) | ("%", Some(ty @ Type::Int)) => (operator, ty, Level::Product),
            ("/", Some(Type::Float)) => ("/", Type::Float, Level::Product),
            // Ours would round.
            ("/", Some(Type::Int)) => ("* 1.0 /", Type::Float, Level::Product),
            _ => return Err(format!("`{operator}` does not take `{}` and `{}` here", left.ty.name(), right.ty.name())),
        };
        let (left, right) = match level {
            Level::Comparison => (left.at(Level::Sum), right.at(Level::Sum)),
            Level::Sum => (left.at(Level::Sum), right.at(Level::Product)),
            _ => (left.at(Level::Product), right.at(Level::Atom)),
        };
        Ok(Code { text: format!("{left} {operator} {right}"), ty, level })
    }

    fn path(&mut self, path: &[String], hint: Option<Type>) -> Outcome<Code> {
        let words: Vec<&str> = path.iter().map(String::as_str).collect();
        match (&words[..], &self.event) {
            (["_event", ..], None) => Err("the event can be read only in a transition that takes it".into()),
            (["_event", "name"], Some((original, _))) => {
                Ok(Code::atom(format!("\"{}\"", escaped(original)), Type::Text))
            }
            (&["_event", "data", field], Some((_, event))) if legal(field) == field && field != "event" => {
                // A sender may give any number.
                let hint = hint.map(|ty| if ty == Type::Int { Type::Float } else { ty });
                let ty =
                    self.fields.get(field).copied().or(hint).ok_or(format!("nothing tells the type of `{field}`"))?;
                self.fields.insert(field.into(), ty);
                self.read_fields.insert(field.into(), ty.name().into());
                Ok(Code::atom(format!("{event}.{field}"), ty))
            }
            (&[name], _) if self.vars.contains_key(name) => match &self.vars[name] {
                (own, Some(ty)) => Ok(Code::atom(own.clone(), *ty)),
                (_, None) => Err(format!("`{name}` never holds a number, a text or a truth value")),
            },
            _ => Err(format!("`{}` is not one of the document's simple values", excerpt(&words.join(".")))),
        }
    }

    fn call(&mut self, function: &str, arguments: &[Expr]) -> Outcome<Code> {
        match (function, arguments) {
            ("In", [Expr::Text(id)]) => {
                let name = self.states.get(id).ok_or(format!("no state has the id `{}`", excerpt(id)))?;
                Ok(Code { text: format!("in {name}"), ty: Type::Bool, level: Level::Sum })
            }
            ("Math.abs", [_]) | ("Math.min" | "Math.max", [_, _, ..]) => {
                let numbers = arguments.iter().map(|argument| self.number(argument)).collect::<Outcome<Vec<_>>>()?;
                let ty = numbers.iter().map(|number| number.ty).max().unwrap_or(Type::Int);
                let texts: Vec<_> = numbers.into_iter().map(|number| number.text).collect();
                Ok(Code::atom(format!("{}({})", function.trim_start_matches("Math."), texts.join(", ")), ty))
            }
            _ => Err(format!("it calls `{}`", excerpt(function))),
        }
    }

    /// Widens a `<data>`'s type to hold this value too, and says whether that changed it.
    pub(super) fn infer(&mut self, name: &str, value: &Expr) -> bool {
        let Some(&(_, known)) = self.vars.get(name) else { return false };
        let Ok(Code { ty, .. }) = self.value(value, known) else { return false };
        let widened = known.map_or(Some(ty), |known| known.join(ty)).or(known);
        self.vars.entry(name.into()).and_modify(|var| var.1 = widened);
        widened != known
    }

    /// The `var` and the value of an assignment.
    pub(super) fn assignment(&mut self, name: &str, value: &Expr) -> Outcome<(String, String)> {
        let target = self.path(&[name.into()], None);
        let value = self.value(value, target.as_ref().ok().map(|target| target.ty))?;
        let target = target?;
        if target.ty.join(value.ty) != Some(target.ty) {
            return Err(format!(
                "`{name}` is of type `{}`, and this is of type `{}`",
                target.ty.name(),
                value.ty.name()
            ));
        }
        Ok((target.text, value.text))
    }
}

fn field_of(expr: &Expr) -> Option<&String> {
    if let Expr::Path(path) = expr { path.get(2).filter(|_| path[0] == "_event") } else { None }
}
