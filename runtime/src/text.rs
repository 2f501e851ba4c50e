//! The functions of texts, on known values.

use crate::fault::Fallible;
use crate::ir::{Parts, Pattern, TextOp};
use crate::{FaultKind, MAX_VALUE_BYTES, Value};
use alloc::string::String;
use alloc::vec::Vec;

impl TextOp {
    /// The result for known operands.
    pub fn apply(self, parts: &Parts, operands: &[Value]) -> Fallible<Value> {
        let text = |position: usize| operands.get(position).and_then(Value::as_text).ok_or(FaultKind::Malformed);
        let otherwise = || operands.get(1).cloned().ok_or(FaultKind::Malformed);
        let result = match self {
            Self::Find(pattern) => parts.patterns[pattern].find(text(0)?).into(),
            Self::Replace(pattern, expands) => replace(&parts.patterns[pattern], text(0)?, text(1)?, expands)?.into(),
            Self::Split => split(text(0)?, text(1)?)?,
            Self::Join => {
                let list = operands.first().and_then(Value::as_list).ok_or(FaultKind::Malformed)?;
                let pieces: Vec<&str> = list.iter().filter_map(Value::as_text).collect();
                fits(text(1)?.len().saturating_mul(pieces.len()))?;
                pieces.join(text(1)?).into()
            }
            Self::Trim => text(0)?.trim().into(),
            Self::Lower => text(0)?.to_lowercase().into(),
            Self::ToInt => text(0)?.parse().map_or_else(|_| otherwise(), |number| Ok(Value::Whole(number)))?,
            Self::ToFloat => match text(0)?.parse::<f64>() {
                Ok(number) if number.is_finite() => number.into(),
                _ => otherwise()?,
            },
        };
        fits(result.size()).map(|()| result)
    }
}

fn fits(bytes: usize) -> Fallible<()> {
    if bytes > MAX_VALUE_BYTES { Err(FaultKind::TooLarge.into()) } else { Ok(()) }
}

/// An empty separator stands between any two characters.
fn split(text: &str, separator: &str) -> Fallible<Value> {
    let pieces = || text.split(separator).filter(|piece| !(separator.is_empty() && piece.is_empty()));
    fits(pieces().count() * size_of::<Value>())?;
    Ok(pieces().map(Value::from).collect())
}

fn replace(pattern: &Pattern, text: &str, with: &str, expands: bool) -> Fallible<String> {
    let (mut replaced, mut end, signs) = (String::new(), 0, if expands { with.matches('$').count() } else { 0 });
    for groups in pattern.regex().captures_iter(text) {
        let Some(whole) = groups.get_match() else { continue };
        // Each `$` may stand for the whole match, so the memory is bounded before it is taken.
        fits(replaced.len().max(signs.saturating_mul(whole.len()) / 8))?;
        replaced += &text[core::mem::replace(&mut end, whole.end())..whole.start()];
        if signs > 0 { groups.interpolate_string_into(text, with, &mut replaced) } else { replaced += with }
    }
    Ok(replaced + &text[end..])
}
