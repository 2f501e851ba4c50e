//! Makes sense of a half-typed line, for completion.
//!
//! The grammar itself says what may come: the text is cut at the cursor, and pest is asked what it expected there.

use crate::explain::Context;
use crate::parser::{Afsm, Rule};
use pest::Parser;
use pest::error::{ErrorVariant, InputLocation};

/// The end of the name at the cursor, in [`Cursor::mended`].
pub const CURSOR: &str = "_ǂ";

/// Stands at the cursor, where no rule but `junk` takes it.
const STOP: &str = "§";
/// How many lines back a half-typed one may begin.
const MOST_LINES: usize = 300;
/// What may bring a line nearer to its end, in the order of trying.
const ENDINGS: &[&str] = &[
    ")", "]", "}\"", "}", " { }", " { 0 }", " else", " = 0", " 0", ", \"\"", ">", ": 0", " \"\"", " -> 0", " = a",
    " in 0", " -> a",
];
const MOST_ENDINGS: usize = 24;

/// The keywords that may stand inside a line, by the rule that pest expects.
const INNER_KEYWORDS: &[(Rule, &[&str])] = &[
    (Rule::call_option, &["timeout", "retry", "backoff"]),
    (Rule::deadline, &["within"]),
    (Rule::guard, &["if"]),
    (Rule::kw_if, &["if"]),
    (Rule::kw_else, &["else"]),
    (Rule::operator, &["and", "or", "implies", "in"]),
    (Rule::label_column, &["label"]),
    (Rule::kw_like, &["like"]),
    (Rule::kw_std, &["std"]),
    (Rule::kw_var, &["var"]),
    (Rule::kw_let, &["let"]),
    (Rule::kw_param, &["param"]),
    (Rule::kw_event, &["event"]),
    (Rule::kw_history, &["history"]),
    (Rule::kw_conversation, &["conversation"]),
    (Rule::kw_do, &["do"]),
    (Rule::kw_no, &["no"]),
    (Rule::kw_error, &["error"]),
    (Rule::outcome, &["refused", "deferred", "fault", "invalid"]),
];

/// What may be typed at a place.
#[derive(Debug, Default)]
pub struct Cursor {
    /// The keywords. One that begins a line has the form of that line.
    pub keywords: Vec<(&'static str, &'static str)>,
    /// If a name may stand here: the whole text with one that ends in [`CURSOR`], and with its line finished.
    pub mended: Option<String>,
}

impl Cursor {
    /// Looks at the place between `before` and `after`. `before` ends where the word being typed begins.
    pub fn between(before: &str, after: &str) -> Self {
        let stopped = format!("{before}{STOP}");
        let Some((context, starts)) = open_lines(&stopped) else { return Self::default() };
        let found = starts.into_iter().find_map(|start| match failure(context, &stopped[start..]) {
            Some((at, expected)) if start + at == before.len() => Some((&before[start..], expected)),
            _ => None,
        });
        let Some((line, expected)) = found else { return Self::default() };
        let mut keywords: Vec<_> = context.forms().filter(|_| line.is_empty()).collect();
        if line.is_empty() && context == Context::Decide {
            keywords.extend([
                ("else", "else -> STATE"),
                ("entropy", "entropy > H"),
                ("text", "text(NAME)"),
                ("value", "value(NAME) >= P"),
            ]);
        } else if line.is_empty() && context == Context::Call {
            keywords.extend([("ok", "ok(NAME) -> STATE"), ("else", "else -> STATE")]);
        } else if line.is_empty() && context == Context::Block && before.trim_end().ends_with('}') {
            keywords.push(("else", "else { .. }"));
        } else if !line.is_empty() {
            let inner = INNER_KEYWORDS.iter().filter(|(rule, _)| expected.contains(rule));
            keywords.extend(inner.flat_map(|(_, words)| words.iter().map(|&word| (word, ""))));
        }
        let mended = finished(context, format!("{line}{CURSOR}")).map(|whole| {
            let typed = format!("{}{whole}", &before[..before.len() - line.len()]);
            // A block that is not closed yet would swallow the declarations after it.
            let count = |brace| typed.matches(brace).count() + after.matches(brace).count();
            let closing = "}".repeat(count('{').saturating_sub(count('}')));
            // The rest of the old line becomes one of its own, so that its braces still pair up.
            format!("{typed}{closing};{after}")
        });
        Self { keywords, mended }
    }
}

/// The kind of block in which a text ends, and the places where its last line may begin, the earliest first.
fn open_lines(text: &str) -> Option<(Context, Vec<usize>)> {
    let (mut block, mut context) = (Afsm::parse(Rule::file, text).ok()?.next()?, Context::File);
    loop {
        let parent = block.as_rule();
        let mut lines = block.into_inner().rev().filter(|pair| !pair.as_str().is_empty());
        block = lines.next()?;
        context = match block.as_rule() {
            Rule::body if parent == Rule::component => Context::Component,
            Rule::body => Context::State,
            Rule::block => Context::Block,
            Rule::decide => Context::Decide,
            Rule::op_call => Context::Call,
            Rule::probe => Context::Probe,
            Rule::test_block => Context::Test,
            Rule::junk if block.as_span().end() == text.len() => {
                let (mut first, mut starts) = (block.as_str(), vec![block.as_span().start()]);
                for line in lines.take(MOST_LINES) {
                    // A good line may go on in a bad one, as in a handler whose arrow begins a line.
                    if line.as_rule() == Rule::junk || first != STOP {
                        starts.push(line.as_span().start());
                    }
                    if line.as_rule() != Rule::junk {
                        break;
                    }
                    first = line.as_str();
                }
                starts.reverse();
                return Some((context, starts));
            }
            _ => context,
        };
    }
}

/// Where a line stops making sense, and what was expected there.
fn failure(context: Context, line: &str) -> Option<(usize, Vec<Rule>)> {
    let error = Afsm::parse(context.rule(), line).err()?;
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    let expected =
        if let ErrorVariant::ParsingError { positives, .. } = error.variant { positives } else { Vec::new() };
    Some((at, expected))
}

/// The line with whatever makes it whole.
fn finished(context: Context, mut line: String) -> Option<String> {
    for _ in 0..MOST_ENDINGS {
        if failure(context, &line).is_none() {
            return Some(line);
        }
        let mut longer = ENDINGS.iter().map(|ending| format!("{line}{ending}"));
        line = longer.find(|longer| failure(context, longer).is_none_or(|(at, _)| at == longer.len()))?;
    }
    None
}
