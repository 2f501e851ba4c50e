//! A model's chat template, and the frame that it puts around a message.

use std::path::Path;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind};
use serde_json::{Value, json};

use crate::tokenizer::Tokenizer;
use afsmc_engine_base::files::{read_json, read_text};
use afsmc_engine_base::{EngineError, Result};

/// Stands for the message while the template runs, so that no user's text ever passes through it.
const PLACEHOLDER: &str = "\u{e000}message\u{e000}";

/// A model's chat template. Without one, a blank line follows each message.
#[derive(Clone)]
pub(crate) struct ChatTemplate {
    source: Option<String>,
    settings: Value,
}

/// The reply that a template opens after the last message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReplyKind {
    None,
    Direct,
    Thoughtful,
}

impl ChatTemplate {
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("tokenizer_config.json");
        let settings = if path.exists() { read_json(&path)? } else { Value::Null };
        Ok(Self { source: source(folder, &settings)?, settings })
    }

    /// The frame of a first and only message.
    pub(crate) fn frame(&self, tokenizer: &Tokenizer) -> Result<TurnTemplate> {
        let [before, after] = self.around(&["user"], ReplyKind::Direct, tokenizer)?;
        TurnTemplate::new(&before, &after, tokenizer)
    }

    /// What it writes before, between and after the messages of `roles`, which number one less than `N`.
    pub(crate) fn around<const N: usize>(
        &self,
        roles: &[&str],
        reply: ReplyKind,
        tokenizer: &Tokenizer,
    ) -> Result<[String; N]> {
        let unusable = |cause| EngineError::Unsupported(format!("its chat template {cause}"));
        let mut text = match &self.source {
            Some(source) => {
                render(source, &self.settings, roles, reply).map_err(|e| unusable(format!("fails: {e}")))?
            }
            // Only here does the tokenizer supply the begin-of-text token: a template writes its own.
            None => tokenizer.decode(&tokenizer.opening()?)? + &format!("{PLACEHOLDER}\n\n").repeat(roles.len()),
        };
        // Some templates open a thought whatever they are told.
        if let Some(tag) = open_thought(&text).filter(|_| reply == ReplyKind::Direct) {
            text += &format!("\n{}/{}\n\n", &tag[..1], &tag[1..]);
        }
        let pieces: Vec<String> = text.split(PLACEHOLDER).map(str::to_owned).collect();
        pieces.try_into().map_err(|_| unusable("drops or repeats a message".into()))
    }
}

/// A rendered template, cut where the message and the start of the reply go.
#[derive(Clone)]
pub struct TurnTemplate {
    before: Markup,
    after: Markup,
}

/// A piece of the template: text, then tokens from its first control token to its last, then text.
///
/// No token spans a control token, so the text can be encoded with the words that it touches.
#[derive(Clone)]
struct Markup {
    leading: String,
    tokens: Vec<u32>,
    trailing: String,
}

impl Markup {
    fn new(text: &str, tokenizer: &Tokenizer) -> Result<Self> {
        let spans = tokenizer.control_spans(text);
        let span = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
        let (leading, trailing) = (text[..span.start].into(), text[span.end..].into());
        Ok(Self { leading, tokens: tokenizer.prompt(&text[span])?, trailing })
    }
}

impl TurnTemplate {
    pub(crate) fn new(before: &str, after: &str, tokenizer: &Tokenizer) -> Result<Self> {
        Ok(Self { before: Markup::new(before, tokenizer)?, after: Markup::new(after, tokenizer)? })
    }

    /// The same frame, with `tokens` ahead of it.
    pub(crate) fn following(&self, mut tokens: Vec<u32>, tokenizer: &Tokenizer) -> Result<Self> {
        tokens.extend(tokenizer.text(&self.before.leading)?);
        tokens.extend(&self.before.tokens);
        let before = Markup { leading: String::new(), tokens, trailing: self.before.trailing.clone() };
        Ok(Self { before, after: self.after.clone() })
    }

    /// The tokens of a user's `message`, and of a `reply` that has begun. Both stay text.
    pub fn wrap(&self, tokenizer: &Tokenizer, message: &str, reply: &str) -> Result<Vec<u32>> {
        let Self { before, after } = self;
        let mut tokens = tokenizer.text(&before.leading)?;
        tokens.extend(&before.tokens);
        let mut text = format!("{}{message}{}", before.trailing, after.leading);
        if !after.tokens.is_empty() {
            tokens.extend(tokenizer.text(&std::mem::take(&mut text))?);
            tokens.extend(&after.tokens);
        }
        tokens.extend(tokenizer.text(&format!("{text}{}{reply}", after.trailing))?);
        Ok(tokens)
    }
}

/// Whether the model in `folder` has a chat template. One that cannot be read counts, and is reported when it is used.
pub fn has_template(folder: &Path) -> bool {
    ChatTemplate::read(folder).map_or(true, |template| template.source.is_some())
}

/// The tag at the end of `text`, if it opens a thought as `<think>`, `<thought>` and `[THINK]` do.
pub(crate) fn open_thought(text: &str) -> Option<&str> {
    let tag = text[text.rfind(['<', '['])?..].trim_end();
    let name = tag[1..].strip_suffix(['>', ']'])?.to_lowercase();
    let is_name = name.chars().all(|letter| letter.is_alphanumeric() || letter == ':');
    (is_name && ["think", "thinking", "thought", "reasoning"].iter().any(|end| name.ends_with(end))).then_some(tag)
}

/// The transformers library adds `{% generation %}` blocks to Jinja. They mark text for training, and write it as it is.
fn without_generation_tags(template: &str) -> String {
    let rewrite = |piece: &str| {
        let tag = piece.split_once("%}").map(|(tag, _)| tag.trim_matches(['-', '+']).trim());
        match tag {
            Some(tag @ "generation") => piece.replacen(tag, "if true", 1),
            Some(tag @ "endgeneration") => piece.replacen(tag, "endif", 1),
            _ => piece.into(),
        }
    };
    template.split("{%").map(rewrite).collect::<Vec<_>>().join("{%")
}

fn source(folder: &Path, settings: &Value) -> Result<Option<String>> {
    let path = folder.join("chat_template.jinja");
    if path.exists() {
        // Jinja reads every line ending as a newline.
        return Ok(Some(read_text(&path)?.replace("\r\n", "\n")));
    }
    let entry = &settings["chat_template"];
    let named = entry.as_array().into_iter().flatten().find(|entry| entry["name"] == "default");
    Ok(named.map_or(entry, |named| &named["template"]).as_str().map(str::to_owned))
}

fn render(template: &str, settings: &Value, roles: &[&str], reply: ReplyKind) -> Result<String, Error> {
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
        "messages": Vec::from_iter(roles.iter().map(|role| json!({"role": role, "content": PLACEHOLDER}))),
        "add_generation_prompt": reply != ReplyKind::None,
        "enable_thinking": reply == ReplyKind::Thoughtful,
        "bos_token": token("bos_token").unwrap_or_default(),
        "eos_token": token("eos_token").unwrap_or_default(),
    });
    jinja.render_str(&without_generation_tags(template), Serde(context))
}
