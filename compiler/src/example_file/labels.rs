//! Reads an example's label: a choice, or the value that its probe should give.

use super::Flaw;
use crate::diagnostic::{Code, quoted_list};
use afsmc_runtime::json::read_value;
use afsmc_runtime::table::{Example, Parts, Probe};
use afsmc_runtime::{EnumId, Type, Value, as_set, clipped};
use serde_json::Value as Json;

/// The example of these arguments.
pub(super) fn labelled(args: Vec<String>, label: &Json, probe: &Probe, parts: &Parts) -> Result<Example, Flaw> {
    let Some(ty) = &probe.signature.result else {
        return Ok(Example { args, choice: label_of(label, probe)?, value: None });
    };
    let value = value_of(label, ty, parts)?;
    if let Some(piece) =
        value.as_ref().and_then(Value::as_text).filter(|piece| !args.iter().any(|arg| arg.contains(piece)))
    {
        let message = format!("the label \"{}\" is no piece of its text", clipped(piece, 60));
        return Err(Flaw::new(
            Code::TypeMismatch,
            message,
            "write it exactly as the text has it, or leave it empty if the text holds none",
        ));
    }
    Ok(Example { args, choice: None, value })
}

/// Whether a label is an answer of the probe other than "none".
pub(super) fn is_answer(label: &Json, probe: &Probe, parts: &Parts) -> bool {
    match &probe.signature.result {
        None => matches!(label_of(label, probe), Ok(Some(_))),
        Some(ty) => {
            value_of(label, ty, parts).is_ok_and(|value| value.is_some_and(|value| value != Value::from_iter([])))
        }
    }
}

fn value_of(label: &Json, ty: &Type, parts: &Parts) -> Result<Option<Value>, Flaw> {
    let cell = label.as_str().map(str::trim);
    if let Some(&Type::Enum(id)) = ty.item() {
        let names: Vec<&str> = match label {
            Json::Array(names) => names.iter().map(|name| name.as_str().unwrap_or("?")).collect(),
            Json::Null => Vec::new(),
            _ => cell
                .unwrap_or("?")
                .split([',', ';'])
                .map(|name| name.trim_matches([' ', '[', ']', '"', '\'']))
                .collect(),
        };
        let values = names.into_iter().filter(|name| !name.is_empty()).map(|name| variant_of(name, id, parts));
        return Ok(Some(as_set(&values.collect::<Result<_, _>>()?)));
    }
    let json = match (cell, ty) {
        _ if label.is_null() || cell == Some("") => return Ok(None),
        (_, Type::Text) => return Ok(Some(cell.map_or_else(|| label.to_string(), String::from).into())),
        (Some(cell), _) if cell.eq_ignore_ascii_case("null") => return Ok(None),
        (Some(cell), _) => serde_json::from_str(cell).unwrap_or_else(|_| label.clone()),
        (None, _) => label.clone(),
    };
    let help =
        "write plain digits, with a point before any decimals, or leave it empty if the text names no such number";
    read_value(&json, ty, parts)
        .map(Some)
        .map_err(|flaw| Flaw::new(Code::TypeMismatch, format!("the label {flaw}"), help))
}

fn variant_of(name: &str, id: EnumId, parts: &Parts) -> Result<Value, Flaw> {
    let variants = parts.enums[id].variants.iter().map(String::as_str);
    position_of(name.trim(), variants.clone()).map(|position| Value::Whole(position as i64)).ok_or_else(|| {
        let all = || format!("its values are {}", quoted_list(variants.clone()));
        let help =
            afsmc_grammar::closest(name, variants.clone()).map_or_else(all, |near| format!("did you mean `{near}`?"));
        Flaw::new(Code::UnknownName, format!("`{}` has no value `{name}`", parts.enums[id].name), help)
    })
}

/// Case matters only where two names differ by nothing else.
fn position_of<'a>(label: &str, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    names.clone().position(|name| name == label).or_else(|| {
        let mut alike = names.enumerate().filter(|(_, name)| name.to_lowercase() == label.to_lowercase());
        alike.next().filter(|_| alike.next().is_none()).map(|(position, _)| position)
    })
}

fn label_of(label: &Json, probe: &Probe) -> Result<Option<u32>, Flaw> {
    match label {
        Json::Null => Ok(None),
        Json::String(label) => choice_of(label, probe),
        Json::Array(labels) if labels.len() < 2 => labels.first().map_or(Ok(None), |only| label_of(only, probe)),
        Json::Array(_) => Err(several_labels(probe)),
        other => choice_of(&other.to_string(), probe),
    }
}

fn several_labels(probe: &Probe) -> Flaw {
    let message = format!("this example has several labels, but `{}` picks one choice", probe.signature.name);
    Flaw::new(Code::TypeMismatch, message, "keep the one that it should pick, or remove the example")
}

/// The choice that a label names.
pub(crate) fn choice_of(label: &str, probe: &Probe) -> Result<Option<u32>, Flaw> {
    let label = label.trim();
    // A list that has been saved into one cell.
    if let Some(listed) = label.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return if listed.contains(',') {
            Err(several_labels(probe))
        } else {
            choice_of(listed.trim().trim_matches(['"', '\'', '[']), probe)
        };
    }
    let names = || probe.choices.iter().map(|choice| choice.name.as_str());
    match position_of(label, names()) {
        Some(position) => Ok(Some(position as u32)),
        None if label.is_empty() || label.eq_ignore_ascii_case("null") => Ok(None),
        None => {
            let all =
                || format!("its choices are {}; leave the label empty for \"none of these\"", quoted_list(names()));
            let help =
                afsmc_grammar::closest(label, names()).map_or_else(all, |near| format!("did you mean `{near}`?"));
            Err(Flaw::new(Code::UnknownName, format!("`{}` has no choice `{label}`", probe.signature.name), help))
        }
    }
}
