//! Reads labelled examples for a probe, from JSON Lines or from a spreadsheet's CSV.

mod cells;

pub(crate) use cells::{Cell, cells};

use crate::diagnostic::quoted_list;
use crate::load::decode;
use crate::sources::Source;
use crate::{Code, Diagnostic, MAX_FILE_BYTES, Sources};
use afsmc_runtime::json::read_value;
use afsmc_runtime::table::{Example, Parts, Probe};
use serde_json::Value as Json;
use std::path::Path;

/// Spreadsheets may have a title and notes above the header.
const ROWS_ABOVE_HEADER: usize = 30;
/// A file with more bad rows than this has one mistake throughout.
const MOST_MISTAKES: usize = 20;
const LABEL: &str = "label";

/// A row's line from 0, and its arguments and label, or what is wrong with it.
type Row = (usize, Result<(Vec<String>, String), Flaw>);
/// A diagnostic's code, message and help.
type Flaw = (Code, String, String);

/// A file of labelled examples that is no part of a machine, such as a test set.
#[derive(Debug, Default)]
pub struct ExampleFile {
    /// The rows that could be read.
    pub examples: Vec<Example>,
    /// What is wrong with the others.
    pub diagnostics: Vec<Diagnostic>,
    /// The text that the diagnostics point into.
    pub sources: Sources,
}

impl ExampleFile {
    /// Reads the contents of the file at `path`, as an `examples` line of `probe` would.
    pub fn read(path: &Path, contents: &[u8], parts: &Parts, probe: &Probe) -> Self {
        let mut file = Self::default();
        if contents.len() > MAX_FILE_BYTES {
            let span = file.sources.add(path.display().to_string(), "").span(0..0);
            let message = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
            file.diagnostics.push(Diagnostic::new(Code::Limit, span, message, "use a sample of it"));
        } else if let Some(index) = decode(path, contents, &mut file.sources, &mut file.diagnostics) {
            file.examples = read_example_file(file.sources.file(index), probe, parts, &mut file.diagnostics);
        }
        file
    }
}

pub(crate) fn read_example_file(
    source: &Source,
    probe: &Probe,
    parts: &Parts,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<Example> {
    let columns = columns_of(probe);
    let mut rows = if is_json(source) { json_rows(&source.text, probe, parts) } else { csv_rows(source, &columns) };
    if rows.is_empty() {
        rows.push((
            0,
            Err((
                Code::Syntax,
                "the file has no examples".into(),
                format!("give it rows with {}", quoted_list(columns)),
            )),
        ));
    }
    let (mut examples, mut mistakes) = (Vec::new(), 0);
    for (line, row) in rows {
        match row.and_then(|(args, label)| Ok(Example { args, choice: choice_of(&label, probe)? })) {
            Ok(example) => examples.push(example),
            Err(_) if mistakes == MOST_MISTAKES => break,
            Err((code, message, help)) => {
                mistakes += 1;
                diagnostics.push(Diagnostic::new(
                    code,
                    source.span(source.line(line).unwrap_or_default()),
                    message,
                    help,
                ));
            }
        }
    }
    examples
}

fn columns_of(probe: &Probe) -> Vec<&str> {
    probe.signature.fields.iter().map(|field| field.name.as_str()).chain([LABEL]).collect()
}

fn is_json(source: &Source) -> bool {
    source.text.trim_start().starts_with(['{', '[']) && !source.name.to_lowercase().ends_with(".csv")
}

/// The choice that a label names. Its case matters only where two choices differ by nothing else.
pub(crate) fn choice_of(label: &str, probe: &Probe) -> Result<Option<u32>, Flaw> {
    let label = label.trim();
    let names = || probe.choices.iter().map(|choice| choice.name.as_str());
    let only_one_in_any_case = || {
        let mut alike = names().enumerate().filter(|(_, name)| name.to_lowercase() == label.to_lowercase());
        alike.next().filter(|_| alike.next().is_none()).map(|(position, _)| position)
    };
    match names().position(|name| name == label).or_else(only_one_in_any_case) {
        Some(position) => Ok(Some(position as u32)),
        None if label.is_empty() || label.eq_ignore_ascii_case("null") => Ok(None),
        None => {
            let all =
                || format!("its choices are {}; leave the label empty for \"none of these\"", quoted_list(names()));
            let help =
                afsmc_grammar::closest(label, names()).map_or_else(all, |near| format!("did you mean `{near}`?"));
            Err((Code::UnknownName, format!("`{}` has no choice `{label}`", probe.signature.name), help))
        }
    }
}

fn json_rows(text: &str, probe: &Probe, parts: &Parts) -> Vec<Row> {
    let form = || "each line is one JSON object, with a field for each parameter and `label`".to_owned();
    if text.trim_start().starts_with('[') {
        return vec![(0, Err((Code::Syntax, "this is a JSON array, not JSON Lines".into(), form())))];
    }
    let row = |line: &str| {
        let object: serde_json::Map<String, Json> = serde_json::from_str(line).map_err(|error| {
            let cause = error.to_string();
            (
                Code::Syntax,
                format!("this line is not a JSON object: {}", cause.split(" at line ").next().unwrap_or_default()),
                form(),
            )
        })?;
        let field = |name: &str| {
            object.get(name).ok_or_else(|| (Code::UnknownName, format!("this example has no `{name}`"), form()))
        };
        let args = probe.signature.fields.iter().map(|parameter| match field(&parameter.name)? {
            Json::String(text) => Ok(text.clone()),
            Json::Number(number) if parameter.ty == afsmc_runtime::Type::Text => Ok(number.to_string()),
            other => read_value(other, &parameter.ty, parts)
                .map(|value| parts.show(&value, &parameter.ty).plain().to_string())
                .map_err(|flaw| {
                    (
                        Code::TypeMismatch,
                        format!("`{}` {flaw}", parameter.name),
                        "correct the value, or remove the example".into(),
                    )
                }),
        });
        let label = match field(LABEL)? {
            Json::Null => String::new(),
            Json::String(label) => label.clone(),
            other => other.to_string(),
        };
        Ok((args.collect::<Result<_, Flaw>>()?, label))
    };
    text.lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty())
        .map(|(number, line)| (number, row(line)))
        .collect()
}

/// A CSV file whose header has been found.
struct Sheet<'a> {
    separator: u8,
    /// Where each column is in a row.
    positions: Vec<usize>,
    header: csv::StringRecord,
    records: std::iter::Flatten<csv::StringRecordsIntoIter<&'a [u8]>>,
}

impl<'a> Sheet<'a> {
    /// Reads CSV with whichever separator gives a header that names every column.
    fn read(text: &'a str, columns: &[&str]) -> Option<Self> {
        b",;\t|".iter().find_map(|&separator| {
            let reader = csv::ReaderBuilder::new()
                .delimiter(separator)
                .has_headers(false)
                .flexible(true)
                .trim(csv::Trim::All)
                .from_reader(text.as_bytes());
            let mut records = reader.into_records().flatten();
            let header = records.by_ref().take(ROWS_ABOVE_HEADER).find_map(|header| {
                let positions =
                    columns.iter().map(|column| header.iter().position(|cell| cell.eq_ignore_ascii_case(column)));
                Some((positions.collect::<Option<Vec<usize>>>()?, header))
            });
            header.map(|(positions, header)| Self { separator, positions, header, records })
        })
    }
}

fn csv_rows(source: &Source, columns: &[&str]) -> Vec<Row> {
    let text = source.text.as_str();
    if let Some(Sheet { separator, positions, header, records }) = Sheet::read(text, columns) {
        let rows =
            records.filter(|record| record.iter().any(|cell| !cell.is_empty()) && *record != header).map(|record| {
                let start = record.position().map_or(0, |position| position.byte() as usize);
                let line = source.line_of(text.len() - text[start..].trim_start_matches('\n').len());
                let mut cells: Option<Vec<String>> =
                    positions.iter().map(|&position| record.get(position).map(String::from)).collect();
                let label =
                    cells.as_mut().and_then(Vec::pop).filter(|_| record.iter().skip(header.len()).all(str::is_empty));
                let ragged = || {
                    let help = format!(
                        "put double quotes round a text that holds `{}`, and close every quote",
                        char::from(separator).escape_debug()
                    );
                    (
                        Code::Syntax,
                        format!(
                            "this row has {}, but the header has {}",
                            crate::counted(record.len(), "cell"),
                            header.len()
                        ),
                        help,
                    )
                };
                (line, cells.zip(label).ok_or_else(ragged))
            });
        return rows.collect();
    }
    let message = format!("no header row names the columns {}", quoted_list(columns.iter().copied()));
    vec![(0, Err((Code::Syntax, message, format!("begin the file with the line `{}`", columns.join(",")))))]
}
