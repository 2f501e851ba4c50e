//! The choices' probabilities, from the few likeliest tokens that a server lists at each step.

use super::dialect::TokenLogprob;

/// A token counts for a name only with so many of its letters: `I` and `We` begin other replies too.
const SHORTEST_START: usize = 3;

/// The choices' names, as a reply may spell them.
pub(super) struct ChoiceNames {
    names: Vec<String>,
    /// Case and underscores are ignored unless two names differ by nothing else.
    is_lenient: bool,
}

/// What is known of each choice's probability.
#[derive(Debug)]
pub(super) struct ChoiceMass {
    /// What certainly went to it, in any spelling.
    pub certain: Vec<f64>,
    /// The most that may have gone to it besides.
    pub possible: Vec<f64>,
    /// Its part of that, where all of it is shared evenly among those that may have had it.
    pub shared: Vec<f64>,
}

impl ChoiceNames {
    pub(super) fn new(names: &[String]) -> Self {
        let spelled =
            |is_lenient| Self { names: names.iter().map(|name| spell(name, is_lenient)).collect(), is_lenient };
        let lenient = spelled(true);
        let is_distinct = |(index, name): (usize, &String)| !name.is_empty() && !lenient.names[..index].contains(name);
        if lenient.names.iter().enumerate().all(is_distinct) { lenient } else { spelled(false) }
    }

    /// The choice that a whole reply starts with.
    pub(super) fn named(&self, reply: &str) -> Option<usize> {
        let reply = spell(reply, self.is_lenient);
        // "can't" does not name `can`, nor "no-one" `no`.
        let goes_on =
            |rest: &str| rest.strip_prefix(['\'', '’', '-']).unwrap_or(rest).starts_with(char::is_alphanumeric);
        let is_named = |name: &String| reply.strip_prefix(name).is_some_and(|rest| !goes_on(rest));
        (0..self.names.len())
            .filter(|&choice| is_named(&self.names[choice]))
            .max_by_key(|&choice| self.names[choice].len())
    }

    /// The choices that a reply which starts so may come to name.
    fn open_after(&self, start: &str) -> Vec<usize> {
        let spelled = spell(start, self.is_lenient);
        let open: Vec<_> = (0..self.names.len()).filter(|&choice| self.names[choice].starts_with(&spelled)).collect();
        if open.is_empty() { self.named(start).into_iter().collect() } else { open }
    }

    fn is_clear(&self, start: &str) -> bool {
        spell(start, true).chars().count() >= SHORTEST_START || self.named(start).is_some()
    }

    /// Follows the reply until it can name only one choice, and counts what branches off on the way.
    /// The rest of a name that stands alone is not scored, so its length does not matter.
    pub(super) fn aggregate(&self, tokens: &[TokenLogprob]) -> ChoiceMass {
        let zeros = vec![0.0; self.names.len()];
        let mut masses = ChoiceMass { certain: zeros.clone(), possible: zeros.clone(), shared: zeros };
        let (mut written, mut mass, mut open) = (String::new(), 1.0, self.open_after(""));
        for step in tokens {
            let after = |token: &TokenLogprob| match token.token.as_str() {
                // The end of the reply has no text, or that of a control token.
                end if end.is_empty() || end.starts_with('<') => self.named(&written).into_iter().collect(),
                text => self.open_after(&format!("{written}{text}")),
            };
            let mut others: Vec<&TokenLogprob> = step.top_logprobs.iter().flatten().collect();
            let rarest = others.iter().map(|token| token.probability()).fold(1.0, f64::min);
            if let Some(own) = others.iter().position(|other| other.token == step.token) {
                others.remove(own);
            }
            let (next, mut unlisted) = (after(step), 1.0 - step.probability());
            let mut missing: Vec<usize> = open.iter().copied().filter(|choice| !next.contains(choice)).collect();
            for other in others {
                let choices = after(other);
                unlisted -= other.probability();
                // Punctuation or a space favours no choice, and is left out like any other word.
                if choices.len() < self.names.len() || !spell(&other.token, true).is_empty() {
                    missing.retain(|choice| !choices.contains(choice));
                    let start = format!("{written}{}", other.token);
                    masses.add(&choices, mass * other.probability(), self.is_clear(&start));
                }
            }
            let unlisted = unlisted.clamp(0.0, rarest * missing.len() as f64);
            for &choice in &missing {
                masses.possible[choice] += mass * unlisted.min(rarest);
                masses.shared[choice] += mass * unlisted / missing.len() as f64;
            }
            (mass, open) = (mass * step.probability(), next);
            written += &step.token;
            if open.is_empty() || open.len() == 1 && self.is_clear(&written) {
                break;
            }
        }
        // A reply that stops at a whole name means that name, though others go on from it.
        let whole = self.named(&written).filter(|_| open.len() > 1);
        masses.add(&whole.map_or(open, |choice| vec![choice]), mass, true);
        masses
    }
}

impl ChoiceMass {
    fn add(&mut self, choices: &[usize], mass: f64, is_clear: bool) {
        if let (&[choice], true) = (choices, is_clear) {
            self.certain[choice] += mass;
            return;
        }
        for &choice in choices {
            self.possible[choice] += mass;
            self.shared[choice] += mass / choices.len() as f64;
        }
    }
}

/// Without the spaces, quotes and stars that a model may put first.
fn spell(text: &str, is_lenient: bool) -> String {
    let text = text.trim_start_matches(|letter: char| !letter.is_alphanumeric() && letter != '_');
    if is_lenient { text.to_lowercase().replace('_', " ").trim_start().into() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The first of each step's tokens is the one that was written.
    fn masses(names: &[&str], steps: &[&[(&str, f64)]]) -> ChoiceMass {
        let step = |step: &&[(&str, f64)]| {
            let top: Vec<_> =
                step.iter().map(|(token, share)| json!({"token": token, "logprob": share.ln()})).collect();
            serde_json::from_value(json!({"token": step[0].0, "logprob": step[0].1.ln(), "top_logprobs": top})).unwrap()
        };
        let names: Vec<String> = names.iter().map(|&name| name.into()).collect();
        ChoiceNames::new(&names).aggregate(&steps.iter().map(step).collect::<Vec<_>>())
    }

    #[track_caller]
    fn assert_close(found: &[f64], wanted: &[f64]) {
        assert!(found.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-9), "{found:?}");
    }

    #[test]
    fn spellings_are_merged_and_a_missing_choice_is_bounded() {
        let first = [("lost", 0.4), (" Lost", 0.2), ("ref", 0.1), ("lostness", 0.1), ("The", 0.05)];
        let found = masses(&["lost", "refund", "pin"], &[&first]);
        assert_close(&found.certain, &[0.6, 0.1, 0.0]);
        assert_close(&found.possible, &[0.0, 0.0, 0.05]);
    }

    #[test]
    fn choices_that_share_tokens_are_told_apart() {
        let steps: [&[_]; 3] = [&[("card", 0.9), ("a", 0.1)], &[("_", 1.0)], &[("late", 0.8), ("lo", 0.2)]];
        let found = masses(&["card_lost", "card_late", "a", "aa"], &steps);
        assert_close(&found.certain, &[0.18, 0.72, 0.0, 0.0]);
        assert_close(&found.possible, &[0.0, 0.0, 0.1, 0.1]);
        assert_close(&masses(&["1", "10"], &[&[("1", 1.0)], &[("", 0.7), ("0", 0.3)]]).certain, &[0.7, 0.3]);
        assert_close(&masses(&["1", "10"], &[&[("1", 1.0)], &[("0", 0.6), (".", 0.4)]]).certain, &[0.4, 0.6]);
    }

    #[test]
    fn neither_a_long_tail_nor_decoration_changes_the_odds() {
        let steps: [&[_]; 3] = [&[("**", 1.0)], &[("inter", 0.6), ("home", 0.4)], &[("national", 0.5)]];
        assert_close(&masses(&["international", "home"], &steps).certain, &[0.6, 0.4]);
    }

    #[test]
    fn names_that_differ_only_in_case_stay_apart() {
        assert_close(&masses(&["OK", "ok"], &[&[("ok", 0.7), ("OK", 0.3)]]).certain, &[0.3, 0.7]);
    }
}
