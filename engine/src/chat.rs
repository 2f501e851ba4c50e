//! The frame that a model's chat template puts around one message.

use std::path::Path;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind};
use serde_json::{Value, json};

use crate::error::{EngineError, Result};
use crate::files::{read_json, read_text};
use crate::tokenizer::Tokenizer;

/// Stands for the message while the template runs, so that no user's text ever passes through it.
const PLACEHOLDER: &str = "\u{e000}message\u{e000}";

/// A rendered template, cut at the control tokens on either side of the message.
///
/// Tokens never span a control token, so the parts encode as the whole would.
pub(crate) struct Frame {
    /// Everything up to and with the last control token before the message.
    head: Vec<u32>,
    /// The text from there to the message, and from the message to the next control token.
    around: [String; 2],
    /// From that control token to the start of the reply.
    tail: String,
}

impl Frame {
    pub(crate) fn read(folder: &Path, tokenizer: &Tokenizer) -> Result<Self> {
        let path = folder.join("tokenizer_config.json");
        let settings = if path.exists() { read_json(&path)? } else { Value::Null };
        let Some(template) = template(folder, &settings)? else {
            let around = [String::new(), "\n\n".into()];
            return Ok(Self { head: tokenizer.opening()?, around, tail: String::new() });
        };
        let unusable = |cause| EngineError::Unsupported(format!("its chat template {cause}"));
        let text = render(&template, &settings).map_err(|e| unusable(format!("fails: {e}")))?;
        let (before, after) = text.split_once(PLACEHOLDER).ok_or_else(|| unusable("drops the message".into()))?;
        let start = tokenizer.control_spans(before).map(|span| span.end).max().unwrap_or(0);
        let end = tokenizer.control_spans(after).map(|span| span.start).min();
        let (close, tail) = after.split_at(end.unwrap_or(after.len()));
        Ok(Self {
            // A template writes its own begin-of-text token.
            head: tokenizer.prompt(&before[..start])?,
            around: [before[start..].into(), close.into()],
            tail: tail.into(),
        })
    }

    /// The tokens of a user's `message`, and of a reply that has got as far as `lead`.
    pub(crate) fn wrap(&self, tokenizer: &Tokenizer, message: &str, lead: &'static str) -> Result<Vec<u32>> {
        let [open, close] = &self.around;
        let body = tokenizer.text(&format!("{open}{message}{close}"))?;
        let tail = tokenizer.prompt(&format!("{}{lead}", self.tail))?;
        Ok([self.head.as_slice(), &body, &tail].concat())
    }
}

fn template(folder: &Path, settings: &Value) -> Result<Option<String>> {
    let path = folder.join("chat_template.jinja");
    if path.exists() {
        // Jinja reads every line ending as a newline.
        return Ok(Some(read_text(&path)?.replace("\r\n", "\n")));
    }
    let entry = &settings["chat_template"];
    let named = entry.as_array().into_iter().flatten().find(|entry| entry["name"] == "default");
    Ok(named.map_or(entry, |named| &named["template"]).as_str().map(str::to_owned))
}

fn render(template: &str, settings: &Value) -> Result<String, Error> {
    let mut jinja = Environment::new();
    jinja.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja.add_function("raise_exception", |message: String| -> Result<String, Error> {
        Err(Error::new(ErrorKind::InvalidOperation, message))
    });
    // A fixed day, so that an answer does not depend on when it is asked.
    jinja.add_function("strftime_now", |_format: String| "1 January 2025");
    let token = |name: &str| settings[name].as_str().or(settings[name]["content"].as_str());
    let context = json!({
        "messages": [{"role": "user", "content": PLACEHOLDER}],
        "add_generation_prompt": true,
        "enable_thinking": false,
        "bos_token": token("bos_token").unwrap_or_default(),
        "eos_token": token("eos_token").unwrap_or_default(),
    });
    jinja.render_str(template, Serde(context))
}
