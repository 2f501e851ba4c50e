//! Reads the rows of a spreadsheet's CSV.

use super::{Flaw, Row};
use crate::Code;
use crate::sources::Source;
use afsmc_runtime::counted;
use csv::StringRecord;

/// Spreadsheets may have a title and notes above the header.
const ROWS_ABOVE_HEADER: usize = 30;

/// A CSV file whose header has been found.
pub(super) struct Sheet<'a> {
    pub(super) separator: u8,
    pub(super) header: StringRecord,
    pub(super) records: std::iter::Flatten<csv::StringRecordsIntoIter<&'a [u8]>>,
}

impl<'a> Sheet<'a> {
    /// Reads CSV with whichever separator gives a header that names at least so many of the columns.
    pub(super) fn read(text: &'a str, columns: &[&str], least: usize) -> Option<Self> {
        b",;\t|".iter().find_map(|&separator| {
            let reader = csv::ReaderBuilder::new()
                .delimiter(separator)
                .has_headers(false)
                .flexible(true)
                .trim(csv::Trim::All)
                .from_reader(text.as_bytes());
            let mut records = reader.into_records().flatten();
            let header = records.by_ref().take(ROWS_ABOVE_HEADER).find(|header| {
                let named = columns.iter().filter(|column| header.iter().any(|cell| cell.eq_ignore_ascii_case(column)));
                named.count() >= least && header.len() >= columns.len()
            });
            header.map(|header| Self { separator, header, records })
        })
    }

    /// Each row below the header, up to the first stray quote. `is_label` knows the names of the choices.
    pub(super) fn rows(self, source: &Source, is_label: &dyn Fn(&str) -> bool) -> Vec<Row> {
        let Self { separator, header, records } = self;
        let (text, separator, mut rows) = (source.text.as_str(), char::from(separator), Vec::new());
        let start_of = |record: &StringRecord| record.position().map_or(0, |position| position.byte() as usize);
        let mut records = records.peekable();
        while let Some(record) = records.next() {
            let written = text[start_of(&record)..records.peek().map_or(text.len(), start_of)].trim_start_matches('\n');
            let line = source.line_of(written.as_ptr().addr() - text.as_ptr().addr());
            if has_stray_quote(written.trim_end(), separator, header.len(), is_label) {
                let message = "a quote opens a text on this line, and takes in the rows after it";
                let help = "remove it or close it; a quote inside a text is doubled, as in \"My 27\"\" screen\"";
                rows.push((line, Err(Flaw::new(Code::Syntax, message, help))));
                break;
            }
            if record.iter().all(str::is_empty) || record == header {
                continue;
            }
            let help = || {
                format!(
                    "put double quotes round a text that holds `{}`, and close every quote",
                    separator.escape_debug()
                )
            };
            let message =
                || format!("this row has {}, but the header has {}", counted(record.len(), "cell"), header.len());
            let cells = header.iter().zip(&record).map(|(name, cell)| (name.into(), cell.into()));
            let is_too_long = record.iter().skip(header.len()).any(|cell| !cell.is_empty());
            let ragged = (record.len() != header.len()).then(|| Flaw::new(Code::Syntax, message(), help()));
            rows.push((
                line,
                match ragged {
                    Some(flaw) if is_too_long => Err(flaw),
                    if_lacking => Ok(super::Fields { values: cells.collect(), if_lacking }),
                },
            ));
        }
        rows
    }
}

/// Whether a record of several lines is not one quoted text, but rows that a quote has run together.
fn has_stray_quote(record: &str, separator: char, columns: usize, is_label: &dyn Fn(&str) -> bool) -> bool {
    if !record.contains('\n') {
        return false;
    }
    let is_a_row = |line: &str| {
        let mut cells = line.split(separator);
        cells.clone().count() >= columns && cells.any(|cell| !cell.contains('"') && is_label(cell))
    };
    record.lines().take(2).all(is_a_row) || !closes_its_quotes(record, separator)
}

/// Whether each quoted cell ends with its closing quote.
fn closes_its_quotes(mut rest: &str, separator: char) -> bool {
    loop {
        if rest.starts_with('"') {
            // A doubled quote closes and opens again.
            while let Some(inside) = rest.strip_prefix('"') {
                let Some((_, after)) = inside.split_once('"') else { return false };
                rest = after;
            }
            if !rest.split(separator).next().unwrap_or_default().trim().is_empty() {
                return false;
            }
        }
        let Some((_, next)) = rest.split_once(separator) else { return true };
        rest = next;
    }
}
