//! A text as a bag of words, word pairs and pieces of words, and an index that compares such bags.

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

/// Some texts, by the terms that they hold. It is flat, since it is read when the caches hold a model's weights.
#[derive(Serialize, Deserialize)]
pub(crate) struct TermIndex {
    texts: usize,
    /// Each term, ascending, with its rarity and the end of its postings.
    terms: Vec<(u32, f32, u32)>,
    /// Where the terms begin whose hashes have each value in their top [`BUCKET_BITS`].
    buckets: Vec<u32>,
    /// For each term in turn, the texts that hold it and its TF-IDF weight in each.
    postings: Vec<(u32, f32)>,
}

const BUCKET_BITS: u32 = 12;

impl TermIndex {
    pub(crate) fn new(texts: &[&Terms]) -> Self {
        let held = (0..)
            .zip(texts)
            .flat_map(|(text, terms)| terms.weights.iter().map(move |&(term, weight)| (term, text, weight)));
        let mut held: Vec<(u32, u32, f32)> = held.collect();
        held.sort_unstable_by_key(|&(term, text, _)| (term, text));
        let (mut terms, mut postings, mut squares) = (Vec::new(), Vec::new(), vec![0.0; texts.len()]);
        for holders in held.chunk_by(|a, b| a.0 == b.0) {
            let rarity = rarity(holders.len(), texts.len());
            postings.extend(holders.iter().map(|&(_, text, weight)| (text, weight * rarity)));
            terms.push((holders[0].0, rarity, postings.len() as u32));
        }
        postings.iter().for_each(|&(text, weight)| squares[text as usize] += weight * weight);
        postings.iter_mut().for_each(|(text, weight)| *weight /= squares[*text as usize].sqrt());
        let start = |bucket| terms.partition_point(|(term, ..)| term >> (32 - BUCKET_BITS) < bucket) as u32;
        Self { texts: texts.len(), buckets: (0..=1 << BUCKET_BITS).map(start).collect(), terms, postings }
    }

    /// The cosine of `terms` with each text. Terms that no text holds count against all of them.
    pub(crate) fn cosines(&self, terms: &Terms) -> Vec<f32> {
        let unknown = rarity(0, self.texts);
        let look_up = |&(term, weight): &(u32, f32)| {
            let bucket = (term >> (32 - BUCKET_BITS)) as usize;
            let found = (self.buckets[bucket] as usize..self.buckets[bucket + 1] as usize)
                .find(|&place| self.terms[place].0 == term);
            found.map_or((weight * unknown, &[][..]), |place| {
                let start = place.checked_sub(1).map_or(0, |before| self.terms[before].2);
                (weight * self.terms[place].1, &self.postings[start as usize..self.terms[place].2 as usize])
            })
        };
        let found: Vec<_> = terms.weights.iter().map(look_up).collect();
        let length = found.iter().fold(f32::MIN_POSITIVE, |sum, (weight, _)| sum + weight * weight).sqrt();
        let mut cosines = vec![0.0; self.texts];
        for (weight, holders) in found {
            let weight = weight / length;
            holders.iter().for_each(|&(text, other)| cosines[text as usize] += weight * other);
        }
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
