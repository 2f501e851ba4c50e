//! The prompt for a question. Its fixed words come first, and few tokens follow the arguments.

use std::sync::Arc;

use afsmc_engine_base::{EngineError, Result};
use afsmc_inference::{Tokenizer, TurnTemplate, common_prefix};
use afsmc_probes::{Choice, Question, argument_label};

/// A question's prompt, open where its arguments go.
#[derive(Clone)]
pub(crate) struct Wording {
    pub tokenizer: Arc<Tokenizer>,
    /// How many tokens come before the first argument, and after the last.
    pub margins: [usize; 2],
    frame: TurnTemplate,
    labels: Vec<String>,
    /// The fixed words of the user's message.
    instructions: String,
    form: Form,
}

#[derive(Clone)]
enum Form {
    /// The reply has begun with a line `"meaning" -> name` for each choice, and goes on with the
    /// arguments and an arrow. A small model follows a pattern better than an instruction.
    Pattern { lines: String },
    /// The message ends with the arguments, and the reply starts with `lead`.
    Message { lead: &'static str },
}

impl Wording {
    /// `choices` is empty for a question that wants a text.
    pub(crate) fn new(
        tokenizer: Arc<Tokenizer>,
        frame: TurnTemplate,
        question: &Question,
        choices: &[Choice],
    ) -> Result<Self> {
        let mut instructions = question.ask.clone();
        let described = choices.iter().any(|choice| !choice.meaning.is_empty());
        let form = if described && !question.params.is_empty() {
            let line = |Choice { name, meaning }: &Choice| {
                format!("\"{}\" -> {name}\n", if meaning.is_empty() { name } else { meaning })
            };
            Form::Pattern { lines: choices.iter().map(line).collect() }
        } else {
            for Choice { name, meaning } in choices {
                let colon = if meaning.is_empty() { "" } else { ": " };
                instructions += &format!("\n- {name}{colon}{meaning}");
            }
            Form::Message { lead: if choices.is_empty() { "" } else { "Answer:" } }
        };
        let labels = question.params.iter().map(|name| argument_label(name)).collect();
        Self { tokenizer, margins: [0; 2], frame, labels, instructions, form }.measured()
    }

    /// The same words in another frame.
    pub(crate) fn within(&self, frame: TurnTemplate) -> Result<Self> {
        Self { frame, ..self.clone() }.measured()
    }

    fn measured(self) -> Result<Self> {
        let (one, other) = (self.with_all("a")?, self.with_all("0")?);
        let after = one.iter().rev().zip(other.iter().rev()).take_while(|(a, b)| a == b).count();
        Ok(Self { margins: [common_prefix(&one, &other), after], ..self })
    }

    /// The tokens with which the model goes on to name a choice.
    pub(crate) fn spelling(&self, name: &str) -> Result<Vec<u32>> {
        let lead = match self.form {
            Form::Pattern { .. } => "\" ->",
            Form::Message { lead } => lead,
        };
        self.tokenizer.after(Tokenizer::text, lead, &format!(" {name}"))
    }

    /// The prompt for `args`.
    pub(crate) fn with(&self, args: &[String]) -> Result<Vec<u32>> {
        if args.len() != self.labels.len() {
            let (wanted, given) = (self.labels.len(), args.len());
            let message = format!("the question takes {wanted} arguments, and got {given}");
            return Err(EngineError::BadRequest(message));
        }
        let labelled = |separator| {
            let pairs = self.labels.iter().zip(args);
            pairs.map(|(label, arg)| format!("{label}: \"{arg}\"")).collect::<Vec<_>>().join(separator)
        };
        let wrap = |message: &str, reply: &str| self.frame.wrap(&self.tokenizer, message, reply);
        match (&self.form, args) {
            (Form::Pattern { lines }, [arg]) => wrap(&self.instructions, &format!("{lines}\"{arg}\" ->")),
            (Form::Pattern { lines }, _) => wrap(&self.instructions, &format!("{lines}{} ->", labelled(", "))),
            (Form::Message { lead }, []) => wrap(&self.instructions, lead),
            (Form::Message { lead }, _) => wrap(&format!("{}\n\n{}", self.instructions, labelled("\n")), lead),
        }
    }

    /// The prompt for each of `texts`.
    pub(crate) fn with_each(&self, texts: &[&[String]]) -> Result<Vec<Vec<u32>>> {
        texts.iter().map(|args| self.with(args)).collect()
    }

    /// The prompt in which every argument is `filler`.
    pub(crate) fn with_all(&self, filler: &str) -> Result<Vec<u32>> {
        self.with(&vec![filler.to_owned(); self.labels.len()])
    }
}
