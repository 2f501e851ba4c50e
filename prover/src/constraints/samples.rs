//! Finds texts that fit what is known of an open one.

use super::{PathConstraints, Predicate};
use afsmc_runtime::Value;
use regex_syntax::hir::{Class, Hir, HirKind};

/// The longest text that a witness may need.
const LONGEST: i128 = 1 << 20;

impl PathConstraints<'_> {
    /// Some texts that give each question about `text` its answer, as far as that can be told yet.
    pub(super) fn texts_for(&self, text: &Value, further: Option<(Predicate, bool)>) -> impl Iterator<Item = Value> {
        let facts: Vec<(Predicate, bool)> = self.facts_about(text).chain(further).collect();
        let (shortest, longest) = self.numbers.range(&self.length(text));
        let padding = usize::try_from(shortest.min(LONGEST)).unwrap_or_default();
        let mut candidates: Vec<String> = self.with_its_pieces(text, padding).into_iter().collect();
        for variant in 0..6 {
            let needed = facts.iter().filter(|(_, answer)| *answer).filter_map(|(predicate, _)| match predicate {
                Predicate::Matches(pattern, _) => {
                    let repeats = [0, 0, 1, 2, padding, padding / 2][variant];
                    Some(sample(&regex_syntax::parse(self.parts.patterns[*pattern].source()).ok()?, variant, repeats))
                }
                _ => predicate.subjects().into_iter().find_map(|subject| Some(subject.as_text()?.to_owned())),
            });
            let needed: Vec<String> = needed.collect();
            let backwards: Vec<&str> = needed.iter().rev().map(String::as_str).collect();
            candidates.extend(
                [needed.concat(), needed.join(" "), backwards.join(" ")].into_iter().chain(needed.iter().cloned()),
            );
        }
        candidates.dedup();
        // Each fact may rule out one text, so there are always more fillers than facts.
        let fillers: Vec<String> = ["a", "b", "0", "A", " ", "?"]
            .map(String::from)
            .into_iter()
            .chain((1..=facts.len()).map(|n| n.to_string()))
            .collect();
        let padded = candidates.into_iter().flat_map(move |core| {
            let missing = padding.saturating_sub(core.chars().count());
            let longer = fillers.iter().flat_map(|filler| {
                let pad: String = filler.chars().cycle().take(missing.max(filler.len())).collect();
                [format!("{core}{pad}"), format!("{pad}{core}")]
            });
            let mut all: Vec<String> = longer.collect();
            all.insert(if core.is_empty() { 1 } else { 0 }, core);
            all
        });
        let fitting = padded
            .filter(move |candidate| (shortest..=longest).contains(&(candidate.chars().count() as i128)))
            .map(Value::from);
        fitting.filter(move |candidate| {
            let with_it = |value: &Value| if value == text { candidate.clone() } else { value.clone() };
            facts.iter().all(|(predicate, answer)| self.work_out(&predicate.map(with_it)) != Some(!answer))
        })
    }
}

impl PathConstraints<'_> {
    /// A text of about this length with each of its known pieces in its place, if it has any.
    fn with_its_pieces(&self, text: &Value, length: usize) -> Option<String> {
        let mut pieces = self.pieces.iter().filter(|(whole, ..)| self.resolve(whole) == *text).peekable();
        pieces.peek()?;
        let mut characters = vec!['a'; length];
        for (_, start, piece) in pieces {
            let start = self.numbers.range(start).0.clamp(0, LONGEST) as usize;
            let piece: Vec<char> = self.resolve(piece).as_text()?.chars().collect();
            characters.resize(characters.len().max(start + piece.len()), 'a');
            characters[start..start + piece.len()].copy_from_slice(&piece);
        }
        Some(characters.into_iter().collect())
    }
}

/// A text that a pattern matches, unless its anchors say otherwise. Each variant picks other alternatives.
fn sample(pattern: &Hir, variant: usize, repeats: usize) -> String {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => String::new(),
        HirKind::Literal(bytes) => String::from_utf8_lossy(&bytes.0).into_owned(),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |character: &char| class.iter().any(|range| (range.start()..=range.end()).contains(character));
            let plain: Vec<char> =
                "a0A z9Z-".chars().filter(has).chain(class.iter().map(|range| range.start()).take(1)).collect();
            plain.get(variant % plain.len().max(1)).into_iter().collect()
        }
        HirKind::Repetition(repetition) => {
            let count = repeats.min(repetition.max.map_or(repeats, |max| max as usize)).max(repetition.min as usize);
            sample(&repetition.sub, variant, 0).repeat(count)
        }
        HirKind::Capture(capture) => sample(&capture.sub, variant, repeats),
        HirKind::Concat(pieces) => pieces.iter().map(|piece| sample(piece, variant, repeats)).collect(),
        HirKind::Alternation(options) => sample(&options[variant % options.len()], variant, repeats),
    }
}
