//! A regular expression, stored as its source.

use alloc::string::{String, ToString};
use regex_automata::meta::Regex;
use serde::{Deserialize, Serialize};

/// A compiled regular expression. Matching takes time in proportion to the text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    source: String,
    regex: Regex,
}

impl Pattern {
    /// The pattern as written.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether it matches anywhere in the text.
    pub fn matches(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        match Regex::new(&source) {
            Ok(regex) => Ok(Self { source, regex }),
            Err(error) => Err(error.syntax_error().map_or("it is too large".into(), ToString::to_string)),
        }
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.source
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}
