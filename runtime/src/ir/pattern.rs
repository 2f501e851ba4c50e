//! A regular expression, stored as its source.

use crate::{Arena, PatternId};
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use regex_automata::meta::Regex;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

/// About what the smallest pattern takes beyond its automaton.
const SEARCH_BYTES: usize = 4 << 10;

/// A compiled regular expression. Matching takes time in proportion to the text.
#[derive(Clone, Debug, Serialize)]
#[serde(into = "String")]
pub struct Pattern {
    source: String,
    regex: Regex,
}

impl Pattern {
    /// The most memory that a machine's patterns may take together.
    pub const MAX_TOTAL_BYTES: usize = 64 << 20;

    /// The memory that it takes, with what it needs for its searches.
    pub fn bytes(&self) -> usize {
        self.regex.memory_usage() + SEARCH_BYTES
    }

    /// Reads a table's patterns, and stops as soon as they are too large.
    pub(super) fn read_all<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arena<PatternId, Self>, D::Error> {
        let mut bytes = 0;
        let compile = |source| {
            let pattern = Self::try_from(source).map_err(D::Error::custom)?;
            bytes += pattern.bytes();
            if bytes > Self::MAX_TOTAL_BYTES {
                Err(D::Error::custom("its patterns are too large"))
            } else {
                Ok(pattern)
            }
        };
        Vec::<String>::deserialize(deserializer)?.into_iter().map(compile).collect()
    }

    /// The pattern as written.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether it matches anywhere in the text.
    pub fn matches(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }

    /// The first match, or its first group if it has one.
    pub(crate) fn find<'t>(&self, text: &'t str) -> &'t str {
        let mut groups = self.regex.create_captures();
        self.regex.captures(text, &mut groups);
        groups.get_group(usize::from(self.has_group())).map_or("", |span| &text[span])
    }

    /// Whether it has a group besides the whole match.
    pub fn has_group(&self) -> bool {
        self.regex.captures_len() > 1
    }

    pub(crate) fn regex(&self) -> &Regex {
        &self.regex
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
