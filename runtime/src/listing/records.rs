//! The parts of a record that is known only as JSON, for people.

use crate::duration::{self, Readable};
use crate::json::Fields;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use serde_json::Value as Json;

/// A record's `input`.
pub fn input_text(input: &Fields) -> String {
    let Some(((kind, name), rest)) = input.0.split_first() else { return String::new() };
    let (name, field) = (name.as_str().unwrap_or_default(), |field| input.get(field));
    match (kind.as_str(), field("choice").and_then(Json::as_str), field("text"), field("error").and_then(Json::as_str))
    {
        ("event", ..) => fields_text(name, rest),
        ("timer", ..) => format!("timer of {name}"),
        ("wait", ..) => format!("waited {}", Readable(duration::parse(name).unwrap_or_default())),
        ("answer", Some(choice), ..) => {
            format!("{name} answers {choice} at {:.2}", field("confidence").and_then(Json::as_f64).unwrap_or_default())
        }
        ("answer", ..)
            if let Some((value, confidence)) = field("value").zip(field("confidence").and_then(Json::as_f64)) =>
        {
            format!("{name} answers {value} at {confidence:.2}")
        }
        ("reply", ..) => reply_text(name, field("value")),
        ("answer", _, Some(text), _) => format!("{name} answers {text}"),
        ("answer", .., Some(reason)) => format!("{name} failed: {reason}"),
        _ => name.trim().into(),
    }
}

/// A reply with its value, unless it is a failure.
pub fn reply_text(callee: &str, value: Option<&Json>) -> String {
    match value {
        Some(Json::Null) => format!("{callee} replies"),
        Some(value) => format!("{callee} replies {value}"),
        None => format!("{callee} replies with an error"),
    }
}

/// An event or an op, with its fields as JSON.
pub fn fields_text(name: &str, args: &[(String, Json)]) -> String {
    let args = Vec::from_iter(args.iter().map(|(field, value)| format!("{field}: {value}")));
    if args.is_empty() { name.into() } else { format!("{name}({})", args.join(", ")) }
}
