//! The places in a text that could hold its value.

use std::ops::Range;

use super::numbers::numbers;
use super::words;
use crate::answer::Value;
use crate::message::{without_courtesies, without_quotes};
use crate::question::Reply;

/// Without examples: the confidence in a number that stands alone, and in a piece of text that stands out.
const ALONE: f64 = 0.9;
const STANDS_OUT: f64 = 0.5;

pub(super) struct Mentions {
    /// What the writer wrote.
    pub text: String,
    pub words: Vec<Range<usize>>,
    /// For a number, the words of each one, with its value if that is of the right type. `None` for a piece of the text.
    pub numbers: Option<Vec<(Range<usize>, Option<Value>)>>,
}

impl Mentions {
    pub(super) fn new(whole: &str, reply: &Reply) -> Self {
        // A name may well be in the signature, but a number there is one to call.
        let text =
            if *reply == Reply::Span { without_quotes(whole) } else { without_courtesies(&without_quotes(whole)) };
        let words = words(&text);
        let typed = numbers(&text, &words).into_iter().map(|number| match *reply {
            Reply::Int(low, high) => {
                (number.words.clone(), number.as_int().filter(|int| (low..=high).contains(int)).map(Value::Int))
            }
            Reply::Float(low, high) => (
                number.words.clone(),
                Some(number.as_float()).filter(|float| (low..=high).contains(float)).map(Value::Float),
            ),
            _ => (number.words, None),
        });
        Self { numbers: (*reply != Reply::Span).then(|| typed.collect()), text, words }
    }

    /// The text from the first of these words to the last.
    pub(super) fn piece(&self, words: Range<usize>) -> &str {
        &self.text[self.words[words.start].start..self.words[words.end - 1].end]
    }

    /// The value by the form of the text alone. With several to choose from, it is unsure.
    pub(super) fn standing_alone(&self) -> (Option<Value>, f64) {
        let (mut all, sure): (Vec<Option<Value>>, _) = match &self.numbers {
            Some(numbers) => (numbers.iter().map(|(_, value)| value.clone()).collect(), ALONE),
            None => {
                (self.names_and_codes().into_iter().map(|piece| Some(Value::Span(piece.into()))).collect(), STANDS_OUT)
            }
        };
        let Some(first) = all.iter().flatten().next().cloned() else { return (None, 0.0) };
        all.retain(|other| other.as_ref() != Some(&first));
        (Some(first), sure / (1 + all.len()) as f64)
    }

    /// Stretches without a space that hold a digit or an `@`, and runs of capitalised words inside a sentence.
    fn names_and_codes(&self) -> Vec<&str> {
        let (mut all, mut run) = (Vec::new(), None::<Range<usize>>);
        let mut before = ".";
        for written in self.text.split_whitespace() {
            let word = written.trim_matches(|mark: char| !mark.is_alphanumeric());
            let span = crate::message::span_of(word, &self.text);
            let is_name = word.starts_with(char::is_uppercase)
                && !before.ends_with(['.', '?', '!'])
                && word != "I"
                && !word.starts_with("I'");
            if word.contains(|letter: char| letter.is_ascii_digit() || letter == '@') {
                all.extend(run.take().into_iter().chain([span]));
            } else if is_name {
                all.extend(run.take_if(|run| &self.text[run.end..span.start] != " "));
                run = Some(run.map_or(span.start, |run| run.start)..span.end);
            } else {
                all.extend(run.take());
            }
            before = written;
        }
        all.into_iter().chain(run).map(|span| &self.text[span]).collect()
    }
}
