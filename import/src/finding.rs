//! What could not be carried over, and where it stands in the original.

/// One difference between the original and the imported machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// The line in the original, from 1.
    pub line: usize,
    /// The character in that line, from 1.
    pub column: usize,
    /// What differs.
    pub message: String,
    /// What to do about it. It may be empty.
    pub help: String,
}

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A part of the behaviour is missing, and has to be written by hand.
    Error,
    /// The machine is whole, and differs in the way that is named.
    Warning,
}

/// Findings by byte offset.
#[derive(Default)]
pub(crate) struct Findings(Vec<(usize, Severity, String, String)>);

impl Findings {
    pub(crate) fn error(&mut self, at: usize, message: impl Into<String>, help: impl Into<String>) {
        self.0.push((at, Severity::Error, message.into(), help.into()));
    }

    pub(crate) fn warn(&mut self, at: usize, message: impl Into<String>, help: impl Into<String>) {
        self.0.push((at, Severity::Warning, message.into(), help.into()));
    }

    /// An error after which there is no result.
    pub(crate) fn refuse<T>(&mut self, at: usize, message: impl Into<String>, help: &str) -> Option<T> {
        self.error(at, message, help);
        None
    }

    pub(crate) fn located(mut self, text: &str) -> Vec<Finding> {
        self.0.sort();
        self.0.dedup();
        let (mut passed, mut line, mut column) = (0, 1, 1);
        let locate = |(at, severity, message, help): (usize, Severity, String, String)| {
            let at = text.floor_char_boundary(at);
            for character in text[passed..at].chars() {
                (line, column) = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
            }
            passed = at;
            Finding { severity, line, column, message, help }
        };
        self.0.into_iter().map(locate).collect()
    }
}

/// A piece of the original for a message or a comment: on one line, and short.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 100;
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    let line = words.filter(|word| !word.is_empty()).take(LONGEST).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}
