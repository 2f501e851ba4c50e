//! A text as a bag of words, word pairs and pieces of words, and an index that compares such bags.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The lengths of the pieces, in characters. They match across endings and spelling mistakes.
const PIECES: RangeInclusive<usize> = 3..=5;

/// English words that can turn the meaning of their neighbours round. `t` is what is left of `n't`.
const NEGATIONS: [&str; 18] = [
    "no", "not", "never", "none", "nor", "neither", "without", "cannot", "t", "dont", "doesnt", "didnt", "wont",
    "cant", "isnt", "wasnt", "instead", "except",
];

/// The terms of a question's arguments.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    /// Each term's hash, ascending, with a weight that grows slowly with its count.
    weights: Vec<(u32, f32)>,
    pub(crate) has_negation: bool,
}

impl Terms {
    /// The same word is another term in another argument.
    pub fn of(args: &[String]) -> Self {
        let (mut hashes, mut has_negation) = (Vec::new(), false);
        for (place, arg) in args.iter().enumerate() {
            let text = arg.to_lowercase();
            let mut previous = "";
            for word in text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()) {
                has_negation |= NEGATIONS.contains(&word);
                hashes.push(hash(place, "=".chars().chain(word.chars())));
                if !previous.is_empty() {
                    hashes.push(hash(place, previous.chars().chain(['+']).chain(word.chars())));
                }
                let letters: Vec<char> = [' '].into_iter().chain(word.chars()).chain([' ']).collect();
                let pieces = PIECES.flat_map(|length| letters.windows(length));
                hashes.extend(pieces.map(|piece| hash(place, piece.iter().copied())));
                previous = word;
            }
        }
        hashes.sort_unstable();
        let weights = hashes.chunk_by(u32::eq).map(|same| (same[0], 1.0 + (same.len() as f32).ln())).collect();
        Self { weights, has_negation }
    }
}

/// FNV-1a, which is the same in every release and so can be stored.
fn hash(place: usize, letters: impl Iterator<Item = char>) -> u32 {
    let codes = [place as u32].into_iter().chain(letters.map(u32::from));
    codes.fold(0x811c_9dc5, |hash, code| (hash ^ code).wrapping_mul(0x0100_0193))
}

/// Some texts, by the terms that they hold.
#[derive(Serialize, Deserialize)]
pub(crate) struct TermIndex {
    texts: usize,
    /// For each term, the texts that hold it and its TF-IDF weight in each.
    postings: BTreeMap<u32, Vec<(u32, f32)>>,
}

impl TermIndex {
    pub(crate) fn new(texts: &[&Terms]) -> Self {
        let mut index = Self { texts: texts.len(), postings: BTreeMap::new() };
        for (text, terms) in (0..).zip(texts) {
            for &(term, weight) in &terms.weights {
                index.postings.entry(term).or_default().push((text, weight));
            }
        }
        let mut squares = vec![0.0; texts.len()];
        for holders in index.postings.values_mut() {
            let rarity = rarity(holders.len(), texts.len());
            for (text, weight) in holders {
                *weight *= rarity;
                squares[*text as usize] += *weight * *weight;
            }
        }
        index.postings.values_mut().flatten().for_each(|(text, weight)| *weight /= squares[*text as usize].sqrt());
        index
    }

    /// The cosine of `terms` with each text. Terms that no text holds count against all of them.
    pub(crate) fn cosines(&self, terms: &Terms) -> Vec<f32> {
        let (mut cosines, mut square) = (vec![0.0; self.texts], f32::MIN_POSITIVE);
        for (term, weight) in &terms.weights {
            let holders = self.postings.get(term).map_or(&[][..], Vec::as_slice);
            let weight = weight * rarity(holders.len(), self.texts);
            square += weight * weight;
            holders.iter().for_each(|&(text, other)| cosines[text as usize] += weight * other);
        }
        cosines.iter_mut().for_each(|cosine| *cosine /= square.sqrt());
        cosines
    }
}

fn rarity(holders: usize, texts: usize) -> f32 {
    1.0 + ((1 + texts) as f32 / (1 + holders) as f32).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(args: &[&str]) -> Terms {
        Terms::of(&args.iter().map(|&arg| arg.into()).collect::<Vec<_>>())
    }

    #[test]
    fn cosines_ignore_case_and_tell_arguments_apart() {
        let index =
            TermIndex::new(&[&terms(&["red wheel", "flat"]), &terms(&["flat", "red wheel"]), &terms(&["", "?"])]);
        let found = index.cosines(&terms(&["Red wheel!", "FLAT"]));
        assert!((found[0] - 1.0).abs() < 1e-5 && found[1..] == [0.0, 0.0], "{found:?}");
        assert_eq!(index.cosines(&terms(&["", ""])), [0.0; 3]);
    }

    #[test]
    fn negation_is_noticed_however_it_is_typed() {
        for text in ["Don't stop", "don’t stop", "dont stop", "do NOT stop"] {
            assert!(terms(&[text]).has_negation, "{text}");
        }
        assert!(!terms(&["a note on nothing"]).has_negation);
    }
}
