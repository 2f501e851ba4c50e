//! Says what is wrong with a line that the grammar could not read, and how to put it right.

use crate::ast::Span;
use crate::parser::{Afsm, Rule};
use crate::{MAX_NESTING, SyntaxError, closest};
use pest::Parser;
use pest::error::{Error, ErrorVariant, InputLocation};

/// What kind of line was expected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Context {
    File,
    Component,
    State,
    Block,
    Decide,
    Call,
    Probe,
    Test,
    Expr,
}

/// Each line's first word, where it may stand, and its whole form.
const FORMS: &[(&str, Context, &str)] = &[
    ("machine", Context::File, "machine NAME"),
    ("use", Context::File, "use \"file.afsm\""),
    ("enum", Context::File, "enum NAME { A, B }"),
    ("record", Context::File, "record NAME { FIELD: TYPE, .. }"),
    ("component", Context::File, "component NAME(PARAMETER: TYPE, ..) { .. }"),
    ("renamed", Context::File, "renamed OLD -> NEW"),
    ("param", Context::File, "param NAME = VALUE"),
    ("var", Context::File, "var NAME: TYPE = VALUE"),
    ("let", Context::File, "let NAME = VALUE"),
    ("pub", Context::File, "pub var NAME: TYPE = VALUE"),
    ("event", Context::File, "event NAME(FIELD: TYPE, ..)"),
    ("internal", Context::File, "internal event NAME"),
    ("op", Context::File, "op NAME(FIELD: TYPE, ..)"),
    ("probe", Context::File, "probe NAME(PARAMETER: TYPE, ..) { .. }"),
    ("invariant", Context::File, "invariant NAME: CONDITION"),
    ("reachable", Context::File, "reachable NAME: CONDITION"),
    ("recoverable", Context::File, "recoverable NAME: CONDITION"),
    ("leadsto", Context::File, "leadsto NAME: CONDITION -> CONDITION within DURATION"),
    ("test", Context::File, "test \"name\" { .. }"),
    ("state", Context::State, "state NAME { .. }"),
    ("parallel", Context::State, "parallel NAME { .. }"),
    ("final", Context::State, "final NAME"),
    ("history", Context::State, "history NAME -> DEFAULT"),
    ("deep", Context::State, "deep history NAME -> DEFAULT"),
    ("initial", Context::State, "initial STATE"),
    ("entry", Context::State, "entry { .. }"),
    ("exit", Context::State, "exit { .. }"),
    ("on", Context::State, "on EVENT if GUARD -> STATE { .. }"),
    ("after", Context::State, "after DURATION if GUARD -> STATE { .. }"),
    ("always", Context::State, "always if GUARD -> STATE { .. }"),
    ("decide", Context::State, "decide PROBE(ARGUMENTS) { .. }"),
    ("call", Context::State, "call OP(ARGUMENTS) timeout DURATION retry NUMBER backoff DURATION { .. }"),
    ("defer", Context::State, "defer EVENT"),
    ("allow", Context::State, "allow CODE \"reason\""),
    ("let", Context::Block, "let NAME = VALUE"),
    ("if", Context::Block, "if CONDITION { .. } else { .. }"),
    ("raise", Context::Block, "raise EVENT(ARGUMENTS)"),
    ("do", Context::Block, "do OP(ARGUMENTS)"),
    ("ask", Context::Probe, "ask \"question\""),
    ("choice", Context::Probe, "choice NAME \"meaning\" like [\"example\", ..]"),
    ("examples", Context::Probe, "examples \"file\" label COLUMN"),
    ("max_tokens", Context::Probe, "max_tokens NUMBER"),
    ("temperature", Context::Probe, "temperature NUMBER"),
    ("sample", Context::Probe, "sample"),
    ("model", Context::Probe, "model ROLE"),
    ("in", Context::Probe, "in conversation"),
    ("send", Context::Test, "send EVENT(ARGUMENTS)"),
    ("wait", Context::Test, "wait DURATION"),
    ("answer", Context::Test, "answer PROBE CHOICE CONFIDENCE"),
    ("reply", Context::Test, "reply OP VALUE"),
    ("repeat", Context::Test, "repeat NUMBER { .. }"),
    ("set", Context::Test, "set PARAM = VALUE"),
    ("expect", Context::Test, "expect CONDITION"),
];

/// The declarations that a component may hold.
const OF_A_COMPONENT: [&str; 7] = ["var", "let", "pub", "invariant", "reachable", "recoverable", "leadsto"];

/// What people type from habit, and what the language has in its place.
const HABITS: &[(&[&str], &str)] = &[
    (&["&&"], "write `and`"),
    (&["||"], "write `or`"),
    (&["!"], "write `not`, or `!=` to compare"),
    (&["=>", "→", "-->"], "write the arrow as `->`"),
    (&["+=", "-=", "*=", "/=", "++"], "write it out, as in `n = n + 1`"),
    (&["#", "/*", "--"], "a comment starts with `//`"),
    (&["'", "“", "”", "‘", "’", "„"], "a text stands between straight double quotes: \"like this\""),
    (&["–", "—", "−"], "write a plain `-`"),
    (&["≥", "≤", "≠"], "write `>=`, `<=` or `!=`"),
    (&["::"], "write `Enum.VALUE`, with a dot"),
];

impl Context {
    pub(crate) fn rule(self) -> Rule {
        match self {
            Self::File | Self::Component | Self::State => Rule::lone_item,
            Self::Block => Rule::lone_statement,
            Self::Decide | Self::Call => Rule::lone_arm,
            Self::Probe => Rule::lone_probe_line,
            Self::Test => Rule::lone_test_line,
            Self::Expr => Rule::lone_expr,
        }
    }

    /// What its lines are called, where they stand, and how to write one.
    fn description(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::File => (
                "a declaration",
                "at the top level",
                "one starts with a word such as `state`, `event`, `var`, `op` or `probe`",
            ),
            Self::State | Self::Component => (
                "a handler or a state",
                "in a state",
                "one starts with a word such as `on`, `after`, `entry`, `decide` or `state`",
            ),
            Self::Block => (
                "a statement",
                "in the block of a handler, an `entry` or an `exit`",
                "a statement is `NAME = VALUE`, `do OP(..)`, `raise EVENT(..)`, `let` or `if`",
            ),
            Self::Decide => (
                "an arm",
                "in a `decide`",
                "an arm is `CHOICE >= THRESHOLD if GUARD -> STATE { .. }`, or `else -> STATE`",
            ),
            Self::Call => {
                ("an arm", "in a `call`", "an arm is `ok(NAME) if GUARD -> STATE { .. }`, or `else -> STATE`")
            }
            Self::Probe => {
                ("a line of a probe", "in a `probe`", "one starts with a word such as `ask`, `choice` or `examples`")
            }
            Self::Test => (
                "a line of a test",
                "in a `test`",
                "one starts with `send`, `wait`, `answer`, `reply`, `expect`, `repeat` or `set`",
            ),
            Self::Expr => ("a value", "here", "write a value such as `3`, `0.5`, `2s`, `true` or `\"text\"`"),
        }
    }

    pub(crate) fn forms(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let is_here = move |word, home| match (home, self) {
            (Self::State, Self::File | Self::Component) => true,
            (Self::File, Self::Component) => OF_A_COMPONENT.contains(&word),
            _ => home == self,
        };
        FORMS.iter().filter(move |&&(word, home, _)| is_here(word, home)).map(|&(word, _, form)| (word, form))
    }
}

pub(crate) fn starts_a_line(word: &str) -> bool {
    FORMS.iter().any(|&(first, ..)| first == word)
}

pub(crate) fn too_deep(span: Span) -> SyntaxError {
    let message = format!("this nests too deep: the limit is {MAX_NESTING} levels");
    SyntaxError {
        span,
        message,
        help: "flatten it: fewer states, blocks or brackets inside each other".into(),
        is_limit: true,
    }
}

/// Explains a bad line, whose first byte is at `start`.
pub(crate) fn explain(line: &str, start: u32, context: Context) -> SyntaxError {
    match Afsm::parse(context.rule(), line) {
        Err(error) => from_pest(&error, context, line, start),
        // Alone it is well formed, so it is the line after it that cannot follow.
        Ok(_) => mistake(line, start, line.len(), &[Rule::end], context),
    }
}

pub(crate) fn from_pest(error: &Error<Rule>, context: Context, line: &str, start: u32) -> SyntaxError {
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    match &error.variant {
        ErrorVariant::ParsingError { positives, .. } => mistake(line, start, at, positives, context),
        ErrorVariant::CustomError { .. } => too_deep(Span { start: start + at as u32, end: start + at as u32 }),
    }
}

fn mistake(line: &str, start: u32, at: usize, expected: &[Rule], context: Context) -> SyntaxError {
    let first = token_at(line);
    // A word that begins no line here is the mistake, however far it could be read as a name.
    let begins_nothing = context == Context::Block && alternatives(expected) == "`=`" && at <= first.len() + 1 && {
        let next = token_at(&line[at..]);
        next.is_empty() || next.starts_with(|c| is_word_char(c) || c == '(' || c == '{')
    };
    let at = if begins_nothing { 0 } else { at };
    let (token, rest) = (token_at(&line[at..]), &line[at..]);
    let found = match token.chars().next() {
        None | Some('\n' | '\r') => "the end of the line".into(),
        Some(odd) if odd.is_control() || odd.is_whitespace() || odd.escape_debug().len() > 2 => {
            format!("the character U+{:04X}", odd as u32)
        }
        Some(_) => format!("`{}`", token.chars().take(40).collect::<String>()),
    };
    let (noun, _, guide) = context.description();
    let wanted = if at == 0 { noun.into() } else { alternatives(expected) };
    let habit = HABITS.iter().find(|(starts, _)| starts.iter().any(|start| rest.starts_with(start)));
    let form = context.forms().find(|&(word, _)| word == first).map(|(_, form)| format!("the form is `{form}`"));
    let help = habit.map(|&(_, help)| help.into());
    let help =
        help.or_else(|| if at == 0 { misplaced(line, first, context) } else { slip(&line[..at], token, expected) });
    SyntaxError {
        span: Span { start: start + at as u32, end: start + (at + token.trim_end().len()) as u32 },
        message: format!("expected {wanted}, found {found}"),
        help: help.or(form).unwrap_or_else(|| guide.into()),
        is_limit: false,
    }
}

/// Help for a line whose first word begins nothing here.
fn misplaced(line: &str, first: &str, context: Context) -> Option<String> {
    let rest = line[first.len()..].trim_start();
    let home = FORMS.iter().find(|&&(word, ..)| word == first).map(|&(_, home, _)| home);
    let home = home.or((rest.starts_with('=') && context != Context::Test).then_some(Context::Block));
    if let Some(home) = home.filter(|&home| home != context) {
        let way_out = if context == Context::Block { "; is the block above missing its `}`?" } else { "" };
        return Some(format!("such a line belongs {}{way_out}", home.description().1));
    }
    if context == Context::Block && rest.starts_with('(') {
        return Some(format!("write `do {first}(..)` for an op, or `raise {first}(..)` for an event"));
    }
    closest(first, context.forms().map(|(word, _)| word)).map(|word| format!("did you mean `{word}`?"))
}

/// Help for the common slips within a line.
fn slip(before: &str, token: &str, expected: &[Rule]) -> Option<String> {
    let expects = |rule| expected.contains(&rule);
    let is_in_text = before.rsplit('\n').next().unwrap_or_default().replace("\\\"", "").matches('"').count() % 2 == 1;
    let follows_a_number = before.trim_end().ends_with(|c: char| c.is_ascii_digit());
    Some(match token {
        _ if expects(Rule::close_quote) || token == "\"" && !is_in_text => {
            "end the text with `\"` on the same line".into()
        }
        _ if is_in_text => "in a text, `{..}` holds an expression; write `{{` and `}}` for braces".into(),
        "=" if expects(Rule::operator) => "write `==` to compare".into(),
        "==" if expects(Rule::equals) => "write a single `=` to give it a value".into(),
        ".." if expects(Rule::dots_equals) => "a range includes both its ends, and is written `A..=B`".into(),
        ">" if expects(Rule::at_least) => "write a threshold with `>=`".into(),
        ">=" if expects(Rule::greater) => "write `entropy > H`".into(),
        "%" | "" if before.ends_with('%') => "write a share as a number from 0 to 1, such as `0.8`".into(),
        "s" | "ms" | "m" | "h" | "d" if follows_a_number => {
            format!("write the unit right after the number, as in `5{token}`")
        }
        _ => {
            let words = [
                (Rule::guard, "if"),
                (Rule::kw_if, "if"),
                (Rule::kw_like, "like"),
                (Rule::kw_else, "else"),
                (Rule::deadline, "within"),
            ];
            let options = ["timeout", "retry", "backoff"].map(|word| (Rule::call_option, word));
            let operators = ["and", "or", "implies"].into_iter().filter(|_| expects(Rule::operator));
            let words = words.into_iter().chain(options).filter(|&(rule, _)| expects(rule)).map(|(_, word)| word);
            format!("did you mean `{}`?", closest(token, words.chain(operators)).filter(|&word| word != token)?)
        }
    })
}

fn is_word_char(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// The word or the sign that a text begins with.
fn token_at(text: &str) -> &str {
    const SIGNS: [&str; 13] = ["..=", "..", "->", "=>", "==", ">=", "<=", "!=", "&&", "||", "+=", "-=", "/*"];
    let word = text.find(|character| !is_word_char(character)).unwrap_or(text.len());
    let sign = SIGNS.iter().find(|sign| text.starts_with(**sign)).map(|sign| sign.len());
    &text[..if word > 0 { word } else { sign.or(text.chars().next().map(char::len_utf8)).unwrap_or(0) }]
}

/// "a, b or c", from what pest tried.
fn alternatives(expected: &[Rule]) -> String {
    // After an operator, pest lists every way in which a value can begin.
    if expected.contains(&Rule::number) {
        return "a value".into();
    }
    let mut phrases: Vec<(u8, &str)> = expected.iter().filter_map(|&rule| phrase(rule)).collect();
    phrases.sort_unstable();
    phrases.dedup();
    // What would merely go on with the last word is no help beside what would end it.
    if phrases.first().is_some_and(|&(rank, _)| rank < 9) {
        phrases.retain(|&(rank, _)| rank < 9);
    }
    let phrases: Vec<&str> = phrases.into_iter().map(|(_, phrase)| phrase).collect();
    match phrases.split_last() {
        // After a value it would only start an index, so it is named only where nothing else can come.
        None if expected.contains(&Rule::open_bracket) => "`[`".into(),
        None => "something else".into(),
        Some((last, [])) => (*last).into(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}

/// A rule in users' words, with its place in a list of them.
fn phrase(rule: Rule) -> Option<(u8, &'static str)> {
    Some(match rule {
        Rule::name | Rule::word | Rule::signature | Rule::call | Rule::field | Rule::place | Rule::stored_name => {
            (0, "a name")
        }
        Rule::target => (0, "a state's name"),
        Rule::code => (0, "a warning's code"),
        Rule::ty => (0, "a type"),
        Rule::string | Rule::text => (0, "a text in quotes"),
        Rule::expr | Rule::argument | Rule::bound | Rule::pattern | Rule::domain => (0, "a value"),
        Rule::kw_event => (1, "`event`"),
        Rule::kw_var | Rule::kw_let => (1, "`var` or `let`"),
        Rule::kw_history => (1, "`history`"),
        Rule::kw_conversation => (1, "`conversation`"),
        Rule::kw_std => (1, "`std`"),
        Rule::kw_label | Rule::label_column => (1, "`label`"),
        Rule::kw_within | Rule::deadline => (1, "`within`"),
        Rule::call_option => (4, "`timeout`, `retry`, `backoff`"),
        Rule::kw_in => (1, "`in`"),
        Rule::kw_like => (1, "`like`"),
        Rule::kw_else => (1, "`else`"),
        Rule::colon => (2, "`:`"),
        Rule::dots_equals => (2, "`..=`"),
        Rule::at_least => (2, "`>=`"),
        Rule::greater | Rule::close_angle => (2, "`>`"),
        Rule::equals => (3, "`=`"),
        Rule::comma => (3, "`,`"),
        Rule::guard | Rule::kw_if => (4, "`if`"),
        Rule::arrow | Rule::targets | Rule::consequence => (5, "`->`"),
        Rule::open_brace | Rule::block | Rule::body | Rule::test_block => (6, "`{`"),
        Rule::list => (6, "`[`"),
        Rule::close_paren => (7, "`)`"),
        Rule::close_bracket => (7, "`]`"),
        Rule::close_brace => (7, "`}`"),
        Rule::close_quote => (7, "a closing `\"`"),
        Rule::end | Rule::EOI => (8, "the end of the line"),
        Rule::open_paren | Rule::arguments => (9, "`(`"),
        Rule::operator => (9, "an operator"),
        _ => return None,
    })
}
