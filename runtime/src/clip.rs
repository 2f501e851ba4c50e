//! Cuts a text short, for a message or a column.

use alloc::format;
use alloc::string::String;

/// The first so many characters, with `…` after them if there were more.
pub fn clipped(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}
