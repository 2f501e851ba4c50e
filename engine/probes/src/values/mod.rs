//! Finding a value in a text: all the labels that apply, a number, or a piece of it. None is ever made up.

mod labels;
mod mentions;
mod numbers;
mod tagger;

use std::ops::Range;

use afsmc_engine_base::{EngineError, Progress, Result};
use serde::{Deserialize, Serialize};

use self::labels::LabelFinder;
use self::mentions::Mentions;
use self::tagger::Tagger;
use crate::answer::{Answer, Reading};
use crate::embedding::TextEncoder;
use crate::question::{Question, Reply};

/// A question that wants a value, with what its examples have taught.
#[derive(Serialize, Deserialize)]
pub struct ValueFinder(Method);

#[derive(Serialize, Deserialize)]
enum Method {
    Labels(LabelFinder),
    Tagger(Tagger),
    Pattern,
}

impl ValueFinder {
    /// Whether [`Self::fit`] would use encoders for this question, if it had some.
    pub fn wants_encoders(question: &Question) -> bool {
        matches!(question.reply, Reply::Labels(_)) || question.examples.iter().any(|example| example.value.is_some())
    }

    /// Learns from the question's examples.
    pub fn fit(question: &Question, encoders: &[&dyn TextEncoder], progress: &mut dyn FnMut(Progress)) -> Result<Self> {
        let mut examples: Vec<_> =
            question.examples.iter().map(|example| (example.args.join("\n"), &example.value)).collect();
        // Neither their order nor a repeat changes anything.
        examples.sort_by_cached_key(|(text, value)| (text.clone(), format!("{value:?}")));
        examples.dedup();
        Ok(Self(match (&question.reply, encoders.last()) {
            _ if !Self::wants_encoders(question) => Method::Pattern,
            (_, None) => return Err(EngineError::BadRequest("it needs an encoder; leave out `--encoder none`".into())),
            (Reply::Labels(labels), _) => Method::Labels(LabelFinder::fit(labels, &examples, encoders, progress)?),
            (reply, Some(&encoder)) => {
                Tagger::fit(reply, &examples, encoder, progress)?.map_or(Method::Pattern, Method::Tagger)
            }
        }))
    }

    /// The value in each of `texts`, which are the question's arguments. They share the encoders' passes.
    pub fn find(&self, reply: &Reply, encoders: &[&dyn TextEncoder], texts: &[&[String]]) -> Result<Vec<Answer>> {
        let texts: Vec<String> = texts.iter().map(|args| args.join("\n")).collect();
        let mentions = || texts.iter().map(|text| Mentions::new(text, reply));
        let (found, reading) = match &self.0 {
            Method::Labels(finder) => {
                (finder.find(encoders, &texts)?, if encoders.len() > 1 { Reading::Ensemble } else { Reading::Encoder })
            }
            Method::Tagger(tagger) => {
                (tagger.find(encoders[encoders.len() - 1], &Vec::from_iter(mentions()))?, Reading::Encoder)
            }
            Method::Pattern => (mentions().map(|mentions| mentions.standing_alone()).collect(), Reading::Pattern),
        };
        Ok(found.into_iter().map(|(value, confidence)| Answer::Value { value, confidence, reading }).collect())
    }
}

/// Runs of letters, runs of digits with the points and commas inside them, and each other character that is not a space.
fn words(text: &str) -> Vec<Range<usize>> {
    // Scripts without spaces have a word in each character, as far as can be told here.
    let is_letter = |letter: char| {
        (letter.is_alphabetic() || ('\u{300}'..'\u{370}').contains(&letter))
            && !('\u{2e80}'..'\u{a000}').contains(&letter)
    };
    let (mut all, mut start) = (Vec::new(), 0);
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let goes_on = |&(place, letter): &(usize, char)| match letter {
            _ if place == 0 => true,
            '.' | ',' => first.is_ascii_digit() && rest[place + 1..].starts_with(|next: char| next.is_ascii_digit()),
            _ => first.is_ascii_digit() && letter.is_ascii_digit() || is_letter(first) && is_letter(letter),
        };
        let length = rest.char_indices().find(|next| !goes_on(next)).map_or(rest.len(), |(place, _)| place);
        all.extend(Some(start..start + length).filter(|_| !first.is_whitespace()));
        start += length;
    }
    all
}
