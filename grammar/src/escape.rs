//! Backslash escapes, as in Rust.

use std::ops::Range;

/// The text that these characters stand for, or the place of the first bad escape.
pub(crate) fn unescape(written: &str) -> Result<String, Range<usize>> {
    let mut text = String::with_capacity(written.len());
    let mut rest = written;
    while let Some((before, escape)) = rest.split_once('\\') {
        text.push_str(before);
        if escape.starts_with(['\n', '\r']) {
            rest = escape.trim_ascii_start();
            continue;
        }
        let (character, length) = read_escape(escape).ok_or_else(|| {
            let start = written.len() - escape.len();
            start - 1..start + escape.chars().next().map_or(0, char::len_utf8)
        })?;
        text.push(character);
        rest = &escape[length..];
    }
    Ok(text + rest)
}

/// The character that the text after a backslash begins with, and how many bytes spell it.
fn read_escape(escape: &str) -> Option<(char, usize)> {
    let from_hex = |digits: &str| {
        digits.bytes().all(|digit| digit.is_ascii_hexdigit()).then_some(())?;
        char::from_u32(u32::from_str_radix(digits, 16).ok()?)
    };
    Some(match escape.chars().next()? {
        'n' => ('\n', 1),
        'r' => ('\r', 1),
        't' => ('\t', 1),
        '0' => ('\0', 1),
        itself @ ('\\' | '"' | '\'') => (itself, 1),
        'x' => (from_hex(escape.get(1..3)?).filter(char::is_ascii)?, 3),
        'u' => {
            let (digits, _) = escape.strip_prefix("u{")?.split_once('}')?;
            (from_hex(digits)?, digits.len() + 3)
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::unescape;

    #[test]
    fn reads_rusts_escapes() {
        assert_eq!(unescape("a\\n\\t\\\"\\x41\\u{e9}\\\\ b\\\r\n   c").as_deref(), Ok("a\n\t\"Aé\\ bc"));
        assert_eq!(unescape("ab\\é"), Err(2..5));
        assert_eq!(unescape("\\u{d800}"), Err(0..2));
    }
}
