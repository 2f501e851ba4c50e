//! Makes any text fit to be shown: of a known width, and with nothing in it that cannot be seen.

use unicode_width::UnicodeWidthChar;

/// How many columns of a fixed-width font the text takes at most. No font need join emoji, so each counts.
pub(crate) fn columns(text: &str) -> usize {
    text.chars().map(width).sum()
}

fn width(character: char) -> usize {
    character.width().unwrap_or_default()
}

/// The text on one line of at most so many columns.
pub(crate) fn clipped(text: &str, most_columns: usize) -> String {
    wrapped(text, most_columns, 1).swap_remove(0)
}

/// The text broken at spaces, with later lines indented, and `…` at the end if it needs more lines.
pub(crate) fn wrapped(text: &str, most_columns: usize, most_lines: usize) -> Vec<String> {
    const INDENT: &str = "    ";
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for character in text.chars().flat_map(visible) {
        // Marks of no width must not pile up without end either.
        if used + width(character) > most_columns || line.len() > 8 * most_columns {
            if lines.len() + 1 == most_lines {
                line.pop();
                line.push('…');
                break;
            }
            let space = line.rfind(' ').filter(|&space| character != ' ' && space > line.len() / 3);
            let rest = line.split_off(space.unwrap_or(line.len()));
            lines.push(std::mem::replace(&mut line, format!("{INDENT}{}", rest.trim_start())));
            used = columns(&line);
            if character == ' ' {
                continue;
            }
        }
        used += width(character);
        line.push(character);
    }
    lines.push(line);
    lines
}

/// The character itself, or its escape if XML forbids it or it would break or reorder a line.
fn visible(character: char) -> impl Iterator<Item = char> {
    let is_hidden = character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    is_hidden.then(|| character.escape_default()).into_iter().flatten().chain((!is_hidden).then_some(character))
}

/// The text as the content of an XML element.
pub(crate) fn xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
