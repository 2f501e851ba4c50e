//! Lets any function from text to text answer probes.

use super::{Model, ModelFailure, Question, unweighed};
use afsmc_runtime::Content;
use serde_json::{Map, Value as Json, json};
use std::fmt::Display;

/// A model that is only a function from a prompt to a reply.
///
/// For a choice, the reply must hold a JSON object whose `action` is the choice's name; prose around it
/// does no harm. Such a reply has no confidence, so it fits only an arm whose threshold is 0.
pub struct TextModel<F>(pub F);

impl<F: FnMut(&str) -> Result<String, E> + Send, E: Display> Model for TextModel<F> {
    fn answer(&mut self, question: &Question<'_>) -> Result<Content, ModelFailure> {
        let reply = (self.0)(&prompt(question)).map_err(|failure| ModelFailure::Question(failure.to_string()))?;
        if reply.trim().is_empty() {
            return Err(ModelFailure::Question("the reply is empty".into()));
        }
        Ok(match action_in(&reply).filter(|_| question.probe.max_tokens.is_none()) {
            Some(name) => unweighed(name),
            // To a probe with choices, a text is a reply that names none.
            None => Content::Text(reply.trim().into()),
        })
    }
}

/// The arguments go as JSON, so that none can pass for an instruction or for another argument.
fn prompt(question: &Question<'_>) -> String {
    let probe = question.probe;
    let input: Map<String, Json> =
        probe.signature.fields.iter().zip(question.args).map(|(field, arg)| (field.name.clone(), json!(arg))).collect();
    if probe.max_tokens.is_some() {
        return format!("{}\n{}", probe.ask, json!({ "input": input }));
    }
    let actions: Map<String, Json> =
        probe.choices.iter().map(|choice| (choice.name.clone(), json!(choice.meaning))).collect();
    let form = r#"Reply with one JSON object: {"action": "<one of the actions>", "reason": "<a few words>"}"#;
    format!("{}\n{form}\n{}", probe.ask, json!({ "actions": actions, "input": input }))
}

fn action_in(reply: &str) -> Option<String> {
    let object: Json = serde_json::from_str(reply.get(reply.find('{')?..=reply.rfind('}')?)?).ok()?;
    Some(object.get("action")?.as_str()?.into())
}
