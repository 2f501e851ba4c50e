//! The tokens that open and close turns and thoughts, cut from the model's chat template.

use crate::chat::{ChatTemplate, ReplyKind, TurnTemplate, open_thought};
use crate::model::LanguageModel;
use crate::tokenizer::Tokenizer;
use afsmc_engine_base::Result;

const OPEN_THOUGHT: &str = "<think>";
const CLOSE_THOUGHT: &str = "</think>";
/// A model without markers thinks in a reply that starts so, and is then asked for its response.
const SCRATCH_LEAD: &str = "Let's think step by step.\n\n";
const SCRATCH_END: &str = "So what is your final answer?";

pub(super) struct Framing {
    template: ChatTemplate,
    /// What comes before the first turn, the template's own system prompt included.
    pub opening: Vec<u32>,
    opener: String,
    /// A user's turn with the start of a reply: `[is_first][thinks]`.
    turns: [[TurnTemplate; 2]; 2],
    /// The words with which a thought begins.
    lead: &'static str,
    /// The token with which the model ends a thought, if it has one.
    pub thought_marker: Option<u32>,
    /// From a thought to the response.
    pub thought_to_response: Vec<u32>,
    /// What ends the model's turn in a thought, and in a response.
    pub end_in_thought: Vec<u32>,
    pub end_in_response: Vec<u32>,
}

impl Framing {
    pub(super) fn new(model: &LanguageModel) -> Result<Self> {
        let (template, tokenizer) = (model.template()?.clone(), &*model.tokenizer);
        let [before, _, between, mut direct] =
            template.around(&["user", "assistant", "user"], ReplyKind::Direct, tokenizer)?;
        let [_, mut thoughtful] = template.around(&["user"], ReplyKind::Thoughtful, tokenizer)?;
        let [_, _, closer] = template.around(&["user", "assistant"], ReplyKind::None, tokenizer)?;
        let (closer, opener) = between.split_at(if between.starts_with(&closer) { closer.len() } else { 0 });
        // Some templates open the first turn in a way of their own.
        let (opening, first_opener) = before.strip_suffix(opener).map_or((&*before, ""), |opening| (opening, opener));

        let thought_marker = tokenizer.control(OPEN_THOUGHT).and(tokenizer.control(CLOSE_THOUGHT));
        let close_thought = format!("\n{CLOSE_THOUGHT}\n\n");
        if thought_marker.is_some() && is_in_thought(&direct) {
            direct += &close_thought;
        }
        // Without a token that ends it, a thought that the template opens could not be told from the response.
        if thought_marker.is_none() && open_thought(&thoughtful).is_some() {
            thoughtful.clone_from(&direct);
        }
        if thought_marker.is_some() && !is_in_thought(&thoughtful) {
            thoughtful += &format!("{OPEN_THOUGHT}\n");
        }
        let frames = |opener| {
            Ok([TurnTemplate::new(opener, &direct, tokenizer)?, TurnTemplate::new(opener, &thoughtful, tokenizer)?])
        };
        let turns: Result<_> = frames(opener).and_then(|later| Ok([later, frames(first_opener)?]));
        let (turns, end_in_response) = (turns?, tokenizer.prompt(closer)?);
        let (lead, thought_to_response, end_in_thought) = if thought_marker.is_some() {
            let close = tokenizer.prompt(&close_thought)?;
            ("", close.clone(), [close, end_in_response.clone()].concat())
        } else {
            let request = turns[0][0].wrap(tokenizer, SCRATCH_END, "")?;
            (SCRATCH_LEAD, [end_in_response.clone(), request].concat(), end_in_response.clone())
        };
        let (opening, opener) = (tokenizer.prompt(opening)?, first_opener.into());
        Ok(Self {
            template,
            opening,
            opener,
            turns,
            lead,
            thought_marker,
            thought_to_response,
            end_in_thought,
            end_in_response,
        })
    }

    /// The opening with other instructions, which stay text.
    pub(super) fn opening_with(&self, instructions: &str, tokenizer: &Tokenizer) -> Result<Vec<u32>> {
        let [before, after, _] = self.template.around(&["system", "user"], ReplyKind::Direct, tokenizer)?;
        TurnTemplate::new(&before, after.strip_suffix(&self.opener).unwrap_or(&after), tokenizer)?.wrap(
            tokenizer,
            instructions,
            "",
        )
    }

    /// A user's turn, and the start of the model's thought or response.
    pub(super) fn turn(&self, text: &str, is_first: bool, thinks: bool, tokenizer: &Tokenizer) -> Result<Vec<u32>> {
        self.turns[usize::from(is_first)][usize::from(thinks)].wrap(
            tokenizer,
            text,
            if thinks { self.lead } else { "" },
        )
    }

    /// The frame of a question that is answered without a thought.
    pub(super) fn question(&self, is_first: bool) -> &TurnTemplate {
        &self.turns[usize::from(is_first)][0]
    }
}

/// Whether a text ends inside the model's own thought markers.
pub(super) fn is_in_thought(text: &str) -> bool {
    text.rfind(OPEN_THOUGHT) > text.rfind(CLOSE_THOUGHT)
}
