//! A question as Channel's own probe, for a server that lacks our calls.
//!
//! Such a server reads only a candidate's first token, so each choice is answered by one character.

use super::link::Link;
use crate::{Probe, ProbeResult, Request, Response};
use afsmc_engine::{Answer, Reading};
use afsmc_engine::{Choice, Question, Reply};
use afsmc_engine::{EngineError, Result};
use afsmc_probes::{FewShotPrompt, Task, round_robin};

/// As many as Channel takes.
const MARKS: &str = "123456789ABCDEFGHIJKLMNOPQRSTUVW";

pub(super) struct PlainQuestion {
    prompt: FewShotPrompt,
    max_tokens: u16,
    /// One for each choice in `order`, and perhaps one more for "none of these".
    marks: Vec<String>,
    order: Vec<usize>,
}

impl PlainQuestion {
    pub(super) fn new(question: &Question) -> Result<Self> {
        if !matches!(question.reply, Reply::Choices(_) | Reply::Text { .. }) {
            return Err(EngineError::BadRequest("only `afsmc serve` can find a value".into()));
        }
        let task = Task::new(question)?;
        let (classes, Task { choices, examples, order, .. }) = (task.classes(), task);
        if classes > MARKS.len() || !choices.is_empty() && (question.sample || question.temperature != 1.0) {
            let most = MARKS.len();
            let flaw = format!("this server takes at most {most} choices, and neither `sample` nor `temperature`");
            return Err(EngineError::BadRequest(flaw));
        }
        let marks: Vec<String> = MARKS.chars().take(classes).map(String::from).collect();
        let named = |Choice { name, meaning }: &Choice| Choice {
            name: name.clone(),
            meaning: if meaning.is_empty() { name.clone() } else { format!("{name}, {meaning}") },
        };
        let named: Vec<Choice> = choices.iter().map(named).collect();
        let prompt = FewShotPrompt::new(question, &named, &marks, &round_robin(&examples));
        let max_tokens = if let Reply::Text { max_tokens } = question.reply { max_tokens } else { 1 };
        Ok(Self { prompt, max_tokens: max_tokens.try_into().unwrap_or(u16::MAX), marks, order })
    }

    pub(super) fn ask(&self, link: &mut Link, args: &[String]) -> Result<Answer> {
        let messages = self.prompt.messages(args, None);
        let lines: Vec<&str> = messages.iter().filter_map(|message| message["content"].as_str()).collect();
        let (max_tokens, prompt, candidates) = (self.max_tokens, lines.join("\n"), self.marks.clone());
        let id = link.send(&Request::Probe(Probe { max_tokens, min_certainty: 0.0, prompt, candidates }))?;
        loop {
            if let Response::ProbeResult(verdict) = link.reply_to(id)? {
                return self.read(verdict).ok_or_else(|| EngineError::BadRequest("the server's probe failed".into()));
            }
        }
    }

    /// The result names only the winner's probability, so the rest is spread evenly.
    fn read(&self, ProbeResult { index, confidence, entropy, text, .. }: ProbeResult) -> Option<Answer> {
        if self.marks.is_empty() {
            return (index == 0).then(|| Answer::Text(text.replace('▁', " ").trim().into()));
        }
        let (class, share, entropy) = (usize::from(index), f64::from(confidence), f64::from(entropy));
        if class >= self.marks.len() || !(0.0..=1.0).contains(&share) || !entropy.is_finite() {
            return None;
        }
        let mut probabilities = vec![(1.0 - share) / (self.marks.len() - 1) as f64; self.order.len()];
        let winner = self.order.get(class).copied().inspect(|&index| probabilities[index] = share);
        let (index, unlike) = (winner.unwrap_or(self.order[0]), winner.is_none());
        let (confidence, entropy) = (probabilities[index], entropy.abs());
        Some(Answer::Choice { index, confidence, entropy, probabilities, unlike, reading: Reading::Server })
    }
}
