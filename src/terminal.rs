//! Standard output and standard error, with colour where a person is reading.

use afsmc_host::HostError;
use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use std::fmt::Display;
use std::io::{self, Write};

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub(crate) const STATE: Style = AnsiColor::Cyan.on_default();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();

/// Whether text is to have colours. It honours `NO_COLOR`, and gives a pipe none.
#[derive(Clone, Copy)]
pub(crate) struct Palette {
    pub(crate) has_colour: bool,
}

impl Palette {
    pub(crate) fn for_stdout() -> Self {
        Self { has_colour: AutoStream::auto(io::stdout()).current_choice() != ColorChoice::Never }
    }

    pub(crate) fn for_stderr() -> Self {
        Self { has_colour: AutoStream::auto(io::stderr()).current_choice() != ColorChoice::Never }
    }

    pub(crate) fn paint(self, style: Style, text: impl Display) -> impl Display {
        let style = if self.has_colour { style } else { Style::new() };
        std::fmt::from_fn(move |f| write!(f, "{style}{text}{style:#}"))
    }
}

/// Makes miette colour a failure exactly where everything else is coloured.
pub(crate) fn style_failures() {
    let handler = || miette::MietteHandlerOpts::new().color(Palette::for_stderr().has_colour).build();
    // It fails only if a hook is set already.
    let _ = miette::set_hook(Box::new(move |_| Box::new(handler())));
}

/// Writes a result to standard output.
pub(crate) fn say(text: &str) -> Result<(), HostError> {
    io::stdout().write_all(text.as_bytes()).map_err(HostError::Output)
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
pub(crate) fn warn(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Reports a failure on standard error. Of all control characters, only line ends and colours get through.
pub(crate) fn warn_of_failure(failure: &miette::Report) {
    let has_colour = Palette::for_stderr().has_colour;
    let is_colour = |rest: &str| {
        let codes = rest.strip_prefix("\x1b[");
        codes.is_some_and(|codes| codes.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m'))
    };
    let text = format!("{failure:?}");
    let shown = text.char_indices().map(|(offset, character)| {
        let is_safe = !character.is_control() || character == '\n' || has_colour && is_colour(&text[offset..]);
        if is_safe { character } else { char::REPLACEMENT_CHARACTER }
    });
    warn(&shown.collect::<String>());
}

/// Users' text, or a file's name, must not move the cursor or change the colours.
pub(crate) fn printable(text: impl Display) -> String {
    text.to_string().replace(char::is_control, "\u{fffd}")
}
