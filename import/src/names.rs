//! Gives each thing a name that is legal and its own, and spells literals.

use std::collections::{HashMap, HashSet};

/// The names of one kind of thing.
pub(crate) struct Names {
    taken: HashSet<String>,
    /// The last number that was put after each name.
    numbers: HashMap<String, usize>,
}

/// `in` cannot be followed by these.
const OPERATORS: [&str; 5] = ["and", "or", "implies", "in", "if"];
/// An expression or a statement that begins with one of these means something else.
const KEYWORDS: [&str; 12] =
    ["not", "true", "false", "now", "was", "got", "did", "matches", "let", "do", "raise", "else"];

impl Names {
    pub(crate) fn without(unusable: &[&str]) -> Self {
        Self { taken: unusable.iter().map(|&name| name.into()).collect(), numbers: HashMap::new() }
    }

    pub(crate) fn of_states() -> Self {
        Self::without(&OPERATORS)
    }

    pub(crate) fn of_values() -> Self {
        Self::without(&[&OPERATORS[..], &KEYWORDS].concat())
    }

    /// The name itself if it is legal and free, and otherwise one like it.
    pub(crate) fn claim(&mut self, wanted: &str) -> String {
        let stem = legal(wanted);
        let mut name = stem.clone();
        while !self.taken.insert(name.clone()) {
            let number = self.numbers.entry(stem.clone()).or_insert(1);
            *number += 1;
            name = format!("{stem}_{number}");
        }
        name
    }

    /// Claims several, so that no legal name is lost to one that had to be changed.
    pub(crate) fn claim_all(&mut self, wanted: &[impl AsRef<str>]) -> Vec<String> {
        let wanted = || wanted.iter().map(AsRef::as_ref);
        let kept: Vec<bool> = wanted().map(|name| legal(name) == name && self.taken.insert(name.into())).collect();
        wanted().zip(kept).map(|(name, is_kept)| if is_kept { name.into() } else { self.claim(name) }).collect()
    }
}

/// The text's words, joined by `_`.
pub(crate) fn legal(text: &str) -> String {
    let is_gap = |character: char| match character {
        _ if character.is_ascii() => !character.is_ascii_alphanumeric() && character != '_',
        _ => !afsmc_grammar::is_word(character.encode_utf8(&mut [0; 4])),
    };
    let name = text.split(is_gap).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    match name.chars().next() {
        None => "unnamed".into(),
        Some('0'..='9') => format!("_{name}"),
        Some(_) => name,
    }
}

/// What stands between the quotes of a text.
pub(crate) fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '{' => "{{".into(),
        '}' => "}}".into(),
        '"' | '\\' => format!("\\{character}"),
        _ if character.is_control() => character.escape_debug().to_string(),
        _ => character.to_string(),
    };
    text.chars().map(escape).collect()
}

pub(crate) fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(text))
}

pub(crate) fn duration(micros: u64) -> String {
    let units = [("h", 3_600_000_000), ("m", 60_000_000), ("s", 1_000_000), ("ms", 1_000)];
    let (unit, size) = units.into_iter().find(|&(_, size)| micros.is_multiple_of(size)).unwrap_or(("us", 1));
    if micros == 0 { "0s".into() } else { format!("{}{unit}", micros / size) }
}

/// So many units of `size` microseconds, if that is a time which a timer can wait.
pub(crate) fn micros(amount: f64, size: f64) -> Option<u64> {
    let micros = (amount * size).round();
    (0.0..1e18).contains(&micros).then_some(micros as u64)
}
