//! Who advises the supervisor: nobody, a real model, or a script that misbehaves.

use afsmc_host::{Answering, DEFAULT_MODEL, Definition, HostError, Models, TextModel};
use std::time::Duration;

/// How long the late adviser thinks: twelve steps.
const LATENESS: Duration = Duration::from_millis(600);

const NONSENSE: [Result<&str, &str>; 6] = [
    Ok("As a robot I cannot say."),
    Ok(r#"{"action": "dance", "reason": "morale"}"#),
    Ok(r#"{"action": "stay", "reason": "it is nice here"}"#),
    Ok(r#"{"action": "continue"} or {"action": "hold"}"#),
    Ok(""),
    Err("out of memory"),
];

#[derive(clap::Args, Clone, Debug, Default)]
pub(crate) struct Brain {
    /// Who advises the supervisor
    #[arg(
        long = "brain",
        value_name = "BRAIN",
        default_value = "rules",
        default_value_if("model", clap::builder::ArgPredicate::IsPresent, "model")
    )]
    pub(crate) kind: Kind,
    /// The adviser's model, as `afsmc run --model` takes it: a Hugging Face name, a folder or `ollama:NAME`
    #[arg(long, value_name = "SPEC", conflicts_with = "kind")]
    pub(crate) model: Option<String>,
    /// The least confidence at which a proposal counts [default: 0.8; for a script that replies in text, 0]
    #[arg(long, value_name = "P", value_parser = crate::options::probability)]
    pub(crate) threshold: Option<f64>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    /// No adviser
    #[default]
    Rules,
    /// The default model
    Model,
    /// Always says to drive on, with full confidence
    Reckless,
    /// Says the same, but 0.6 s later
    Late,
    /// Never answers
    Silent,
    /// Replies with prose, broken JSON, made-up actions and failures
    Nonsensical,
}

impl Brain {
    pub(crate) fn has_adviser(&self) -> bool {
        self.kind != Kind::Rules
    }

    pub(crate) fn threshold(&self) -> f64 {
        self.threshold.unwrap_or(if self.kind == Kind::Nonsensical { 0.0 } else { 0.8 })
    }

    /// Whatever takes time to answer does so on its own thread.
    pub(crate) fn answering(&self) -> Answering {
        if matches!(self.kind, Kind::Model | Kind::Late) { Answering::InBackground } else { Answering::AtOnce }
    }

    pub(crate) fn models(&self, definition: &Definition) -> Result<Models, HostError> {
        let table = definition.table();
        let reckless_after = |delay| {
            Models::from_fn(table, move |question| {
                std::thread::sleep(delay);
                Ok(question.choose(if question.args[0] == "HOLD" { "resume" } else { "continue" }, 1.0))
            })
        };
        Ok(match self.kind {
            Kind::Rules | Kind::Silent => Models::default(),
            Kind::Model => definition.load_model(self.model.as_deref().unwrap_or(DEFAULT_MODEL))?,
            Kind::Reckless => reckless_after(Duration::ZERO),
            Kind::Late => reckless_after(LATENESS),
            Kind::Nonsensical => {
                let mut replies = NONSENSE.into_iter().cycle();
                Models::one(table, TextModel(move |_prompt: &str| replies.next().unwrap_or(Ok("")).map(String::from)))
            }
        })
    }
}
