//! A diagnostic with its source lines, drawn by codespan-reporting.

use crate::diagnostic::sanitise;
use crate::{Diagnostic, Severity, Sources};
use afsmc_grammar::ast::Span;
use codespan_reporting::diagnostic as drawn;
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term::termcolor::Ansi;
use codespan_reporting::term::{self, Config, Styles, StylesWriter};
use std::ops::Range;

/// A longer line is shown only around its label.
const WIDEST_LINE: usize = 160;
const BYTES_BEFORE_LABEL: usize = 50;

/// The diagnostic in full, with ANSI colours or without.
pub fn human(diagnostic: &Diagnostic, sources: &Sources, colour: bool) -> String {
    let places = std::iter::once((diagnostic.span, &diagnostic.label))
        .chain(diagnostic.related.iter().map(|(span, label)| (*span, label)));
    let excerpts = Excerpts { sources, spans: places.clone().map(|(span, _)| span).collect() };
    let labels = places.enumerate().filter_map(|(position, (span, label))| {
        let style = if position == 0 { drawn::LabelStyle::Primary } else { drawn::LabelStyle::Secondary };
        Some(drawn::Label::new(style, sources.index_of(span), excerpts.visible(span)?).with_message(sanitise(label)))
    });
    let help = (!diagnostic.help.is_empty()).then(|| format!("help: {}", diagnostic.help));
    let clipped =
        excerpts.is_clipped(diagnostic.span).then(|| "the line is long, so only this part of it is shown".to_owned());
    let severity = match diagnostic.code.severity() {
        Severity::Error => drawn::Severity::Error,
        Severity::Warning => drawn::Severity::Warning,
    };
    let picture = drawn::Diagnostic::new(severity)
        .with_code(diagnostic.code.name())
        .with_message(sanitise(&diagnostic.message))
        .with_labels_iter(labels)
        .with_notes_iter(clipped.iter().chain(&diagnostic.notes).chain(&help).map(|note| sanitise(note)));
    let (config, mut bytes) = (Config::default(), Vec::new());
    let outcome = if colour {
        term::emit_to_write_style(
            &mut StylesWriter::new(Ansi::new(&mut bytes), &Styles::default()),
            &config,
            &excerpts,
            &picture,
        )
    } else {
        term::emit_to_io_write(&mut bytes, &config, &excerpts, &picture)
    };
    if outcome.is_err() {
        return super::short(diagnostic, sources);
    }
    let keeps_escapes = colour && !excerpts.has_escape();
    String::from_utf8_lossy(&bytes).replace(
        |character: char| character.is_control() && character != '\n' && !(keeps_escapes && character == '\x1b'),
        "?",
    )
}

/// The sources as one diagnostic shows them, with each long line cut down to the part around its label.
struct Excerpts<'a> {
    sources: &'a Sources,
    spans: Vec<Span>,
}

impl Excerpts<'_> {
    fn window(&self, file: usize, line: usize) -> Option<Range<usize>> {
        let source = self.sources.file(file);
        let whole = source.line(line)?;
        if whole.len() <= WIDEST_LINE {
            return Some(whole);
        }
        let labelled =
            self.spans.iter().find(|span| source.span(whole.clone()).contains(Span { end: span.start, ..**span }));
        let focus = labelled.map_or(whole.start, |span| span.range_from(source.base).start);
        let start = source.text.floor_char_boundary(focus.saturating_sub(BYTES_BEFORE_LABEL).max(whole.start));
        Some(start..source.text.floor_char_boundary((start + WIDEST_LINE).min(whole.end)))
    }

    /// The window of the line on which a span begins, and the span's bytes in its file.
    fn around(&self, span: Span) -> Option<(Range<usize>, Range<usize>)> {
        let file = self.sources.index_of(span);
        let range = span.range_from(self.sources.file(file).base);
        Some((self.window(file, self.sources.file(file).line_of(range.start))?, range))
    }

    /// The part of a span that is shown: at most its first line.
    fn visible(&self, span: Span) -> Option<Range<usize>> {
        let (window, range) = self.around(span)?;
        (window.start..=window.end).contains(&range.start).then(|| range.start..range.end.min(window.end))
    }

    fn is_clipped(&self, span: Span) -> bool {
        let source = self.sources.file(self.sources.index_of(span));
        self.around(span).is_some_and(|(window, range)| source.line(source.line_of(range.start)) != Some(window))
    }

    fn has_escape(&self) -> bool {
        let mut files = self.spans.iter().map(|&span| self.sources.file(self.sources.index_of(span)));
        files.any(|file| file.name.contains('\x1b') || file.text.contains('\x1b'))
    }
}

impl<'a> Files<'a> for Excerpts<'a> {
    type FileId = usize;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, file: usize) -> Result<&'a str, Error> {
        Ok(&self.sources.file(file).name)
    }

    fn source(&'a self, file: usize) -> Result<&'a str, Error> {
        Ok(&self.sources.file(file).text)
    }

    fn line_index(&'a self, file: usize, offset: usize) -> Result<usize, Error> {
        Ok(self.sources.file(file).line_of(offset))
    }

    fn column_number(&'a self, file: usize, _line: usize, offset: usize) -> Result<usize, Error> {
        Ok(self.sources.file(file).column_of(offset))
    }

    fn line_range(&'a self, file: usize, line: usize) -> Result<Range<usize>, Error> {
        self.window(file, line).ok_or(Error::LineTooLarge { given: line, max: line.saturating_sub(1) })
    }
}
