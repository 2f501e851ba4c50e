//! The model's own tokenizer, with a firm line between control tokens and text.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;

use serde_json::Value;
use tokenizers::{DecodeOptions, EncodeOptions};

use afsmc_engine_base::cache::{TOKENIZERS, cached};
use afsmc_engine_base::files::read_text;
use afsmc_engine_base::{EngineError, Result};

/// Turns text into tokens and back.
pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    /// The spellings of the added tokens, all of which count as control tokens.
    controls: Vec<String>,
    control_ids: BTreeSet<u32>,
    /// How many tokens the model's weights know.
    vocabulary: usize,
}

impl Tokenizer {
    /// Converting the file to the library's form takes longer than loading that, so it is kept in `cache`.
    pub(crate) fn read(folder: &Path, vocabulary: usize, cache: &Path) -> Result<Self> {
        let path = folder.join("tokenizer.json");
        let text = read_text(&path)?;
        let (json, controls, control_ids) = cached(cache, TOKENIZERS, &text, || convert(&text, &path))?;
        let inner = tokenizers::from_json(&json)
            .map_err(|cause| EngineError::Unsupported(format!("{} cannot be used: {cause}", path.display())))?;
        Ok(Self { inner, controls, control_ids, vocabulary })
    }

    /// Encodes a prompt as written: control tokens are recognised, and nothing is added.
    pub fn prompt(&self, text: &str) -> Result<Vec<u32>> {
        self.encode(text, EncodeOptions::no_specials())
    }

    /// Encodes text, in which the spelling of a control token is only more text.
    pub fn text(&self, text: &str) -> Result<Vec<u32>> {
        self.encode(text, EncodeOptions::no_specials().with_encode_special_tokens(true))
    }

    /// The begin-of-text token, where the tokenizer puts one before every text.
    pub(crate) fn opening(&self) -> Result<Vec<u32>> {
        let plain = self.prompt("a")?;
        let mut tokens = self.encode("a", EncodeOptions::default())?;
        tokens.truncate(tokens.iter().take_while(|token| !plain.contains(token)).count());
        Ok(tokens)
    }

    /// The tokens that the tokenizer puts before and after every text, such as `[CLS]` and `[SEP]`.
    pub(crate) fn brackets(&self) -> Result<[Vec<u32>; 2]> {
        let opening = self.opening()?;
        let closing = self.encode("a", EncodeOptions::default())?.split_off(opening.len() + self.prompt("a")?.len());
        Ok([opening, closing])
    }

    /// The tokens that `text` adds to `context`, or `None` if one token would span both.
    pub fn continuation(&self, encode: Encode, context: &str, text: &str) -> Result<Option<Vec<u32>>> {
        let context = &context[context.floor_char_boundary(context.len().saturating_sub(64))..];
        let joined = encode(self, &format!("{context}{text}"))?;
        Ok(joined.strip_prefix(encode(self, context)?.as_slice()).map(<[u32]>::to_vec))
    }

    /// The tokens of `text` as it follows `context`, whose own tokens stay as they are.
    pub fn after(&self, encode: Encode, context: &str, text: &str) -> Result<Vec<u32>> {
        self.continuation(encode, context, text)?.map_or_else(|| encode(self, text), Ok)
    }

    /// Where control tokens are spelled in `text`, in no order.
    pub(crate) fn control_spans(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let found = self.controls.iter().flat_map(move |control| text.match_indices(control));
        found.map(|(start, control)| start..start + control.len())
    }

    pub(crate) fn is_control(&self, token: u32) -> bool {
        self.control_ids.contains(&token)
    }

    /// The control token that is spelled so, if there is one.
    pub(crate) fn control(&self, spelling: &str) -> Option<u32> {
        self.prompt(spelling).ok()?.into_iter().find(|&token| self.is_control(token))
    }

    /// A short reply, without the blanks around it or a character that its limit has cut.
    pub fn reply(&self, tokens: &[u32]) -> Result<String> {
        Ok(self.decode(tokens)?.trim_end_matches(char::REPLACEMENT_CHARACTER).trim().into())
    }

    /// The text of `tokens`, control tokens included.
    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        let text = self.inner.decode(tokens, &DecodeOptions::keep_specials());
        text.map_err(|cause| EngineError::BadRequest(format!("the reply is not text: {cause}")))
    }

    fn encode(&self, text: &str, options: EncodeOptions) -> Result<Vec<u32>> {
        let encoded = self.inner.encode(text, &options.without_padding().without_truncation());
        let encoded = encoded
            .wait()
            .map_err(|cause| EngineError::BadRequest(format!("the text cannot be tokenised: {cause}")))?;
        let tokens: Vec<u32> = encoded.iter().flat_map(|part| part.ids()).copied().collect();
        match tokens.iter().find(|&&token| token as usize >= self.vocabulary) {
            Some(token) => Err(EngineError::BadRequest(format!(
                "the tokenizer gave token {token}, which the model's weights do not have"
            ))),
            None => Ok(tokens),
        }
    }
}

/// The library's form of a `tokenizer.json`, and the spellings and ids of its added tokens.
fn convert(text: &str, path: &Path) -> Result<(String, Vec<String>, BTreeSet<u32>)> {
    let mut json: Value = serde_json::from_str(text).map_err(|cause| EngineError::damaged(path, cause))?;
    let (mut controls, mut control_ids) = (Vec::new(), BTreeSet::new());
    // The library keeps only flagged tokens out of text, and models leave some markers unflagged.
    let added = json.get_mut("added_tokens").and_then(Value::as_array_mut);
    for token in added.into_iter().flatten().filter_map(Value::as_object_mut) {
        token.insert("special".into(), true.into());
        controls.extend(token.get("content").and_then(Value::as_str).map(str::to_owned));
        control_ids.extend(token.get("id").and_then(Value::as_u64).map(|id| id as u32));
    }
    tokenizers::canonicalize_value(&mut json).map_err(|cause| EngineError::damaged(path, cause))?;
    Ok((json.to_string(), controls, control_ids))
}

/// [`Tokenizer::prompt`] or [`Tokenizer::text`].
pub type Encode = fn(&Tokenizer, &str) -> Result<Vec<u32>>;
