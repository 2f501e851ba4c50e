//! The elastic yield: where generated text has come to a natural rest.

/// The fewest tokens before a pause, at a paragraph break and at a line that ends a sentence.
const IN_THOUGHT: [usize; 2] = [24, 36];
const IN_RESPONSE: [usize; 2] = [16, 32];
/// A response may pause sooner at a sentence, if the line end's logit led by this much.
const CLEAR_LEAD: f32 = 1.5;
const AFTER_CLEAR_LEAD: usize = 12;

/// The text of one thought or response since the last pause.
pub(super) struct Segment<'a> {
    pub text: &'a str,
    pub tokens: usize,
    pub thinking: bool,
    /// By how much the likeliest token led the next, at the last one.
    pub lead: f32,
}

impl Segment<'_> {
    pub(super) fn is_at_rest(&self) -> bool {
        let Some(line) = self.text.strip_suffix('\n') else { return false };
        let [paragraph, sentence] = if self.thinking { IN_THOUGHT } else { IN_RESPONSE };
        let sentence = if !self.thinking && self.lead >= CLEAR_LEAD { AFTER_CLEAR_LEAD } else { sentence };
        let ends_sentence = line.trim_end_matches([' ', '"', ')', '*']).ends_with(['.', '?', '!', '。', '？', '！']);
        let is_due = (line.ends_with('\n') && self.tokens >= paragraph) || (ends_sentence && self.tokens >= sentence);
        is_due && is_closed(self.text)
    }
}

/// Whether no code, double quote or bracket is open. Inside code, quotes and brackets do not count.
fn is_closed(text: &str) -> bool {
    let (mut depth, mut is_quoted) = (0usize, false);
    for part in text.split("```").step_by(2) {
        if part.matches('`').count() % 2 == 1 {
            return false;
        }
        for character in part.split('`').step_by(2).flat_map(str::chars) {
            match character {
                '(' | '[' | '{' => depth += 1,
                ')' | ']' | '}' => depth = depth.saturating_sub(1),
                '"' => is_quoted = !is_quoted,
                _ => {}
            }
        }
    }
    text.matches("```").count().is_multiple_of(2) && depth == 0 && !is_quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rests(text: &str, tokens: usize, thinking: bool, lead: f32) -> bool {
        Segment { text, tokens, thinking, lead }.is_at_rest()
    }

    #[test]
    fn each_kind_of_rest_has_its_least_length() {
        let cases = [
            ("a\n\n", true, 9.0, 24),
            ("a.\n", true, 9.0, 36),
            ("a\n\n", false, 0.0, 16),
            ("a?\n", false, 1.4, 32),
            ("a!\n", false, 1.5, 12),
        ];
        for (text, thinking, lead, least) in cases {
            assert!(rests(text, least, thinking, lead) && !rests(text, least - 1, thinking, lead), "{text:?}");
        }
        assert!(!rests("a. ", 99, false, 9.0) && !rests("a\n", 99, false, 9.0));
    }

    #[test]
    fn nothing_open_is_cut() {
        for open in ["```\nx = 1.", "`x.", "\"a.", "(a.", "[a] {b.", "```a``` ```b"] {
            assert!(!rests(&format!("{open}\n\n"), 99, false, 0.0), "{open}");
        }
        for closed in ["```\n(\"`\n```", "`(`", "it's", "1) a", "(\"a\")"] {
            assert!(rests(&format!("{closed}\n\n"), 99, false, 0.0), "{closed}");
        }
    }
}
