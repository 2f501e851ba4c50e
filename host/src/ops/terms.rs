//! Splits a text into the terms of the notes' index. FTS5 only stems them: its own tokenizer knows Unicode 6.1, in
//! which an emoji is a letter and a vowel sign is none.
//!
//! A change to the terms needs a new mark in `notes::upgrade`.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// How a script sets its words apart.
#[derive(Clone, Copy, PartialEq)]
enum Script {
    Spaced,
    /// A character may be a word.
    Han,
    /// Kana and Hangul, where endings are joined to their words.
    Syllabic,
    /// Thai and its like: letters without spaces.
    Unspaced,
}

/// A note's terms, with spaces between them. Where words are not set apart, they are n-grams.
pub(super) fn indexed_terms(text: &str) -> String {
    terms(text, |script, length| match script {
        Script::Spaced => length..=length,
        Script::Han | Script::Syllabic => 1..=2,
        Script::Unspaced => length.min(2)..=3,
    })
}

/// A query's terms. Its n-grams are the longest, since shorter ones are in most notes.
pub(super) fn query_terms(text: &str) -> String {
    terms(text, |script, length| match script {
        Script::Spaced => length..=length,
        Script::Han => 1..=2,
        Script::Syllabic => length.min(2)..=2,
        Script::Unspaced => length.min(3)..=3,
    })
}

fn terms(text: &str, sizes: fn(Script, usize) -> std::ops::RangeInclusive<usize>) -> String {
    let (characters, mut terms) = (folded(text), String::with_capacity(text.len() + 1));
    let words = characters.split(|&character| !is_in_word(character));
    for run in words.flat_map(|word| word.chunk_by(|&one, &next| script_of(one) == script_of(next))) {
        for term in sizes(script_of(run[0]), run.len()).flat_map(|size| run.windows(size)) {
            terms.extend(term.iter().map(|&character| as_letter(character)).chain([' ']));
        }
    }
    terms
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || !character.is_ascii() && is_combining_mark(character)
}

/// The text without case, accents and variant forms.
fn folded(text: &str) -> Vec<char> {
    if text.is_ascii() {
        return text.chars().map(|character| character.to_ascii_lowercase()).collect();
    }
    // Signs go first, or `™` would become letters of the word before it.
    let words = text.chars().filter(|&character| !is_ignored(character));
    let words = words.map(|character| if is_in_word(character) { character } else { ' ' });
    // Capitals unite `ß` with `ss`, `ı` with `i` and `ς` with `σ`.
    let letters = words.nfkd().flat_map(char::to_lowercase).flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    letters.filter(|&character| !is_ignored(character)).nfc().collect()
}

/// Accents, the optional vowels of Hebrew and Arabic, and what only guides drawing.
fn is_ignored(character: char) -> bool {
    match character {
        '\u{ad}' | '\u{640}' | '\u{200c}' | '\u{200d}' | '\u{2060}' => true,
        '\u{300}'..='\u{6ff}'
        | '\u{1ab0}'..='\u{1aff}'
        | '\u{1dc0}'..='\u{20ff}'
        | '\u{fe00}'..='\u{fe2f}'
        | '\u{e0100}'.. => is_combining_mark(character),
        _ => false,
    }
}

fn script_of(character: char) -> Script {
    match character {
        '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => Script::Unspaced,
        '\u{3040}'..='\u{31ff}' | '\u{ac00}'..='\u{d7ff}' => Script::Syllabic,
        '\u{3005}'..='\u{3007}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => {
            Script::Han
        }
        _ => Script::Spaced,
    }
}

/// FTS5 splits at a vowel sign, but not at the private character that stands for it.
fn as_letter(character: char) -> char {
    let is_sign = !character.is_ascii() && is_combining_mark(character);
    char::from_u32(0xF_0000 + character as u32).filter(|_| is_sign).unwrap_or(character)
}
