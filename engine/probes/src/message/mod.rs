//! Messages as people write them: what of one is the writer's own request, and its sentences and clauses.

mod courtesy;
mod negation;
mod quotes;

use std::ops::Range;

pub(crate) use self::courtesy::{has_courtesy, without_courtesies};
pub(crate) use self::negation::{Negation, negation};
pub use self::quotes::without_quotes;

/// A full stop after one of these, or after a single letter, ends no sentence.
const ABBREVIATIONS: [&str; 9] = ["mr", "mrs", "ms", "dr", "st", "no", "vs", "etc", "approx"];
/// A line at least this long that the next goes on from in lower case has only been wrapped.
const WRAPPED: usize = 40;
/// In words.
const LONGEST_REFUSAL: usize = 30;
/// A text that begins with one of these asks or describes.
const NO_COMMANDS: &str =
    "what|whats|how|where|when|why|which|who|is|are|does|did|can|will|i|im|ive|my|the|it|its|there";
const CONJUNCTIONS: [&str; 6] = ["and", "also", "plus", "but", "then", "however"];

/// Where the runs of letters, digits and apostrophes are.
fn words(text: &str) -> Vec<Range<usize>> {
    let pieces = text.split(|letter: char| !letter.is_alphanumeric() && !matches!(letter, '\'' | '’'));
    pieces.filter(|word| !word.is_empty()).map(|word| span_of(word, text)).collect()
}

/// Where `part`, which is a slice of `text`, lies in it.
pub(crate) fn span_of(part: &str, text: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// In lower case and without apostrophes, as word lists have it.
fn plain(word: &str) -> String {
    word.to_lowercase().replace(['\'', '’'], "")
}

fn is_among(list: &str, word: &str) -> bool {
    list.split('|').any(|entry| entry == word)
}

/// How many of the first `words` make up an entry of `list`, at the most.
fn opening(list: &str, words: &[String]) -> Option<usize> {
    let first = words.first()?;
    let matches =
        |entry: &&str| entry.starts_with(first) && entry.split(' ').eq(words.iter().take(entry.split(' ').count()));
    list.split('|').filter(matches).map(|entry| entry.split(' ').count()).max()
}

/// Whether an English text tells someone to do something: it neither asks nor describes.
pub(crate) fn is_command(text: &str) -> bool {
    let first = words(text).first().map(|word| plain(&text[word.clone()])).unwrap_or_default();
    !text.contains('?') && !is_among(NO_COMMANDS, &first) && negation(text).is_none_or(|found| found.is_refusal)
}

/// The sentences that have a word in them.
pub(crate) fn sentences(text: &str) -> Vec<&str> {
    let (mut all, mut start, mut line) = (Vec::new(), 0, 0);
    for (place, mark) in text.char_indices() {
        let end = place + mark.len_utf8();
        let (before, rest) = (&text[start..place], &text[end..]);
        let is_spaced = rest.starts_with(char::is_whitespace);
        let ends = match mark {
            '\n' => {
                place - std::mem::replace(&mut line, end) < WRAPPED
                    || !rest.trim_start_matches(' ').starts_with(char::is_lowercase)
            }
            '.' if is_spaced => {
                let last = before.rsplit(|letter: char| !letter.is_alphanumeric()).next().unwrap_or_default();
                let is_item = before.trim_start().bytes().all(|byte| byte.is_ascii_digit());
                let is_initial = last.len() == 1 && !last.starts_with(|letter: char| letter.is_ascii_digit());
                !is_item && !is_initial && !ABBREVIATIONS.iter().any(|short| short.eq_ignore_ascii_case(last))
            }
            '?' | '!' | ';' => is_spaced,
            _ => matches!(mark, '。' | '？' | '！'),
        };
        if ends {
            all.push(text[std::mem::replace(&mut start, end)..end].trim());
        }
    }
    all.push(text[start..].trim());
    all.retain(|sentence| sentence.contains(char::is_alphanumeric));
    all
}

/// A sentence's parts between commas and conjunctions. Each has at least `shortest` words, unless it is the only one.
pub(crate) fn clauses(sentence: &str, shortest: usize) -> Vec<&str> {
    let words = words(sentence);
    let is_conjunction =
        |index: usize| CONJUNCTIONS.iter().any(|word| word.eq_ignore_ascii_case(&sentence[words[index].clone()]));
    let (mut all, mut first, mut index) = (Vec::new(), 0, 1);
    let mut start = 0;
    while index < words.len() {
        let gap = &sentence[words[index - 1].end..words[index].start];
        let next = (index..words.len()).find(|&next| !is_conjunction(next)).unwrap_or(words.len());
        let is_break = next > index || [", ", " - ", "—", " & ", "，"].iter().any(|mark| gap.contains(mark));
        // In "don't turn and go back", the refusal covers both.
        let is_covered = || {
            let goes_on = gap == " "
                && &sentence[words[index].clone()] == "and"
                && !["i", "please"].contains(&&*plain(&sentence[words[next].clone()]));
            goes_on
                && index - first < LONGEST_REFUSAL
                && negation(&sentence[start..words[index].start]).is_some_and(|found| found.is_refusal)
        };
        if is_break && index - first >= shortest && words.len() - next >= shortest && !is_covered() {
            all.push(&sentence[start..words[index - 1].end]);
            (first, start) = (next, words[next].start);
        }
        index = next + 1;
    }
    all.push(&sentence[start..]);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_end_at_marks_and_at_lines_that_are_not_wrapped() {
        let text =
            "1. Dr. J. Lee paid 3.50. Why?! Tell me\nI ordered a new card more than two weeks\nago\n\n...\n好。不";
        let expected = [
            "1. Dr. J. Lee paid 3.50.",
            "Why?!",
            "Tell me",
            "I ordered a new card more than two weeks\nago",
            "好。",
            "不",
        ];
        assert_eq!(sentences(text), expected);
    }

    #[test]
    fn clauses_are_long_enough_to_ask_for_something() {
        let text = "Well, I lost my card, and also I want salt and pepper";
        assert_eq!(clauses(text, 3), ["Well, I lost my card", "I want salt and pepper"]);
        assert_eq!(clauses("skip it and then recharge", 1), ["skip it", "recharge"]);
        assert_eq!([clauses("and", 1), clauses("this and", 1), clauses("", 1)], [["and"], ["this and"], [""]]);
    }

    #[test]
    fn any_text_is_taken_apart_without_a_panic_and_nothing_is_made_up() {
        let pieces = "Hi|hi |Thanks| Thank|, |\n|\r\n|> |On |wrote:|From: |To: |--|- |é|İ|’|。|don't |not |no |and |. |I |Ann| |-----Original Message";
        let pieces: Vec<&str> = pieces.split('|').collect();
        for seed in 0..3000 {
            let pick =
                |nth: u64| pieces[(afsmc_engine_base::math::uniform(seed * 16 + nth) * pieces.len() as f64) as usize];
            let text: String = (0..seed % 12).map(pick).collect();
            let body = without_courtesies(&without_quotes(&text));
            assert!(body.lines().all(|line| text.contains(line)), "{text:?} gave {body:?}");
            sentences(&body)
                .into_iter()
                .flat_map(|sentence| clauses(sentence, 1))
                .for_each(|clause| drop(negation(clause)));
        }
    }
}
