//! Finds where an example file spells the names of its probe, so that they can be renamed with it.

use super::csv::Sheet;
use super::{TEXT, is_json, label_column};
use crate::sources::Source;
use afsmc_grammar::ast;
use afsmc_runtime::table::Probe;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::ops::Range;

/// A column's name, or a row's value in it.
pub(crate) struct Cell {
    /// Its bytes, without quotes or space around them.
    pub(crate) range: Range<usize>,
    /// The position of its parameter. The label comes after the last.
    pub(crate) column: usize,
    /// Nothing, for the column's name.
    pub(crate) value: Option<String>,
}

pub(crate) fn cells(source: &Source, file: &ast::ExampleFile, probe: &Probe) -> Vec<Cell> {
    let parameters = probe.signature.fields.iter().map(|field| field.name.as_str());
    let (text, columns): (_, Vec<&str>) =
        (source.text.as_str(), parameters.chain([label_column(Some(file))]).collect());
    let mut found = if is_json(source) { json_cells(text, &columns) } else { csv_cells(text, &columns) };
    if let ([], &[_, label]) = (&found[..], &columns[..]) {
        found = csv_cells(text, &[TEXT, label]);
        found.retain(|(.., value)| value.is_some());
    }
    let cell = |(written, column, value): Found<'_>| {
        let bare = written.trim_matches(|character: char| "\"'[]".contains(character) || character.is_whitespace());
        let start = offset_in(text, bare);
        Cell { range: start..start + bare.len(), column, value }
    };
    found.into_iter().map(cell).collect()
}

/// A cell as it is written, with its column and its value.
type Found<'a> = (&'a str, usize, Option<String>);

fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

fn json_cells<'a>(text: &'a str, columns: &[&str]) -> Vec<Found<'a>> {
    let mut found = Vec::new();
    for line in text.lines() {
        let object: BTreeMap<String, &RawValue> = serde_json::from_str(line).unwrap_or_default();
        for (column, name) in columns.iter().enumerate() {
            let Some(written) = object.get(*name).map(|value| value.get()) else { continue };
            // A key that is a name holds no quote of its own.
            let key = line[..offset_in(line, written)].rsplit('"').nth(1);
            found.extend(key.map(|key| (key, column, None)));
            let value = serde_json::from_str(written).ok().or_else(|| (written != "null").then(|| written.into()));
            found.extend(value.map(|value| (written, column, Some(value))));
        }
    }
    found
}

fn csv_cells<'a>(text: &'a str, columns: &[&str]) -> Vec<Found<'a>> {
    let Some(Sheet { separator, header, records }) = Sheet::read(text, columns, columns.len()) else {
        return Vec::new();
    };
    let positions =
        columns.iter().filter_map(|column| header.iter().position(|cell| cell.eq_ignore_ascii_case(column)));
    let positions: Vec<usize> = positions.collect();
    let mut found = Vec::new();
    for record in std::iter::once(header.clone()).chain(records) {
        let row = text[record.position().map_or(0, |position| position.byte() as usize)..].trim_start_matches('\n');
        // As for the reader, a quote counts only in a cell that begins with one.
        let (mut at_start, mut has_quotes, mut is_quoted) = (true, false, false);
        let ends_a_cell = |character: char| {
            has_quotes = if at_start { character == '"' } else { has_quotes };
            is_quoted ^= has_quotes && character == '"';
            at_start = !is_quoted && [char::from(separator), '\n'].contains(&character);
            at_start
        };
        let written: Vec<&str> = row.split(ends_a_cell).take(record.len()).collect();
        found.extend(positions.iter().enumerate().filter_map(|(column, &position)| {
            Some((*written.get(position)?, column, (record != header).then(|| record[position].into())))
        }));
    }
    found
}
