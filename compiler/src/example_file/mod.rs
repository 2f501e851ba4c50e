//! Reads labelled examples for a probe, from JSON Lines or from a spreadsheet's CSV.

mod cells;
mod conflicts;
mod csv;
mod labels;

pub(crate) use cells::{Cell, cells};
pub(crate) use conflicts::conflicts;
pub(crate) use labels::choice_of;

use crate::diagnostic::quoted_list;
use crate::load::decode;
use crate::sources::Source;
use crate::{Code, Diagnostic, MAX_FILE_BYTES, Sources};
use afsmc_grammar::ast::{self, Span};
use afsmc_runtime::json::read_value;
use afsmc_runtime::table::{Example, Field, Parts, Probe};
use afsmc_runtime::{Type, counted};
use labels::{is_answer, labelled};
use serde_json::Value as Json;
use std::path::Path;

/// A file with more bad rows than this has one mistake throughout.
const MOST_MISTAKES: usize = 20;
const LABEL: &str = "label";
/// What published sets call their one column of input.
const TEXT: &str = "text";
const JSON_FORM: &str = "each line is one JSON object, with a field for each parameter and `label`";

/// A row's line from 0, and its fields or what is wrong with it.
type Row = (usize, Result<Fields, Flaw>);

struct Fields {
    values: Vec<(String, Json)>,
    /// What is wrong with it, if it lacks a field that is needed.
    if_lacking: Option<Flaw>,
}

impl Fields {
    fn get(&self, name: &str) -> Option<&Json> {
        let exact = self.values.iter().find(|(own, _)| own == name);
        exact.or_else(|| self.values.iter().find(|(own, _)| own.eq_ignore_ascii_case(name))).map(|(_, value)| value)
    }

    fn require(&self, name: &str) -> Result<&Json, Flaw> {
        let lacking = || Flaw::new(Code::UnknownName, format!("this example has no `{name}`"), JSON_FORM);
        self.get(name).ok_or_else(|| self.if_lacking.clone().unwrap_or_else(lacking))
    }
}

/// A diagnostic without its place.
#[derive(Clone, PartialEq)]
pub(crate) struct Flaw {
    code: Code,
    message: String,
    help: String,
}

impl Flaw {
    fn new(code: Code, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { code, message: message.into(), help: help.into() }
    }
}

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
            let examples = read_example_file(file.sources.file(index), None, probe, parts, &mut file.diagnostics);
            file.examples = examples.into_iter().map(|(_, example)| example).collect();
        }
        file
    }
}

/// The examples of a file, each with its line. `named` is the `examples` line that names it, if one does.
pub(crate) fn read_example_file(
    source: &Source,
    named: Option<&ast::ExampleFile>,
    probe: &Probe,
    parts: &Parts,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<(Span, Example)> {
    let span_of = |line| source.span(source.line(line).unwrap_or_default());
    let table = rows_of(source, label_column(named), probe, parts)
        .and_then(|rows| Ok((columns_of(&rows, named, probe, parts)?, rows)));
    let ((columns, label), rows) = match table {
        Ok(table) => table,
        Err(flaw) => (Default::default(), vec![(0, Err(flaw))]),
    };
    let (mut examples, mut mistakes) = (Vec::new(), Vec::<(Span, Flaw, usize)>::new());
    for (line, row) in rows {
        let example = row.and_then(|row| {
            let args = probe.signature.fields.iter().zip(&columns);
            let args = args.map(|(parameter, column)| argument(row.require(column)?, parameter, parts));
            labelled(args.collect::<Result<_, _>>()?, row.require(&label)?, probe, parts)
        });
        match example {
            Ok(example) => examples.push((span_of(line), example)),
            Err(flaw) if let Some((.., more)) = mistakes.iter_mut().find(|(_, known, _)| *known == flaw) => *more += 1,
            Err(_) if mistakes.len() == MOST_MISTAKES => break,
            Err(flaw) => mistakes.push((span_of(line), flaw, 0)),
        }
    }
    for (span, Flaw { code, message, help }, more) in mistakes {
        let notes = &mut diagnostics.push_mut(Diagnostic::new(code, span, message, help)).notes;
        notes.extend((more > 0).then(|| format!("the same goes for {}", counted(more, "later row"))));
    }
    examples
}

fn label_column(named: Option<&ast::ExampleFile>) -> &str {
    named.and_then(|file| file.label.as_ref()).map_or(LABEL, |column| &column.text)
}

fn is_json(source: &Source) -> bool {
    source.text.trim_start().starts_with(['{', '[']) && !source.name.to_lowercase().ends_with(".csv")
}

fn rows_of(source: &Source, label: &str, probe: &Probe, parts: &Parts) -> Result<Vec<Row>, Flaw> {
    let text = source.text.as_str();
    let columns: Vec<&str> = probe.signature.fields.iter().map(|field| field.name.as_str()).chain([label]).collect();
    // A header that names only some of the columns is still the header, and says what the file has.
    let sheet = || {
        let whole = csv::Sheet::read(text, &columns, columns.len());
        whole.or_else(|| csv::Sheet::read(text, &columns, 1)).or_else(|| csv::Sheet::read(text, &[TEXT, label], 1))
    };
    let rows = if is_json(source) {
        json_rows(text)?
    } else if let Some(sheet) = sheet() {
        sheet.rows(source, &|cell| probe.signature.result != Some(Type::Text) && is_answer(&cell.into(), probe, parts))
    } else if is_yaml(source) {
        let help = format!("write each example as a row of a CSV file that begins `{}`", columns.join(","));
        return Err(Flaw::new(Code::Syntax, "this is YAML, but examples are JSON Lines or CSV", help));
    } else {
        let message = format!("no header row names the columns {}", quoted_list(columns.iter().copied()));
        return Err(Flaw::new(Code::Syntax, message, format!("begin the file with the line `{}`", columns.join(","))));
    };
    let empty =
        || Flaw::new(Code::Syntax, "the file has no examples", format!("give it rows with {}", quoted_list(columns)));
    if rows.is_empty() { Err(empty()) } else { Ok(rows) }
}

fn is_yaml(source: &Source) -> bool {
    let is_of_rasa = |line: &str| ["nlu:", "- intent:"].iter().any(|start| line.trim_start().starts_with(start));
    [".yml", ".yaml"].iter().any(|end| source.name.to_lowercase().ends_with(end)) || source.text.lines().any(is_of_rasa)
}

fn json_rows(text: &str) -> Result<Vec<Row>, Flaw> {
    if text.trim_start().starts_with('[') {
        return Err(Flaw::new(Code::Syntax, "this is a JSON array, not JSON Lines", JSON_FORM));
    }
    if text.trim().contains('\n') && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() {
        return Err(Flaw::new(Code::Syntax, "this is one JSON object over several lines, not JSON Lines", JSON_FORM));
    }
    let row = |line: &str| match serde_json::from_str::<serde_json::Map<String, Json>>(line) {
        Ok(object) => Ok(Fields { values: object.into_iter().collect(), if_lacking: None }),
        Err(error) => {
            let cause = error.to_string();
            let cause = cause.split(" at line ").next().unwrap_or_default();
            Err(Flaw::new(Code::Syntax, format!("this line is not a JSON object: {cause}"), JSON_FORM))
        }
    };
    let lines = text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty());
    Ok(lines.map(|(number, line)| (number, row(line))).collect())
}

/// The column of each parameter, and that of the labels.
fn columns_of(
    rows: &[Row],
    named: Option<&ast::ExampleFile>,
    probe: &Probe,
    parts: &Parts,
) -> Result<(Vec<String>, String), Flaw> {
    let readable = || rows.iter().filter_map(|(_, row)| row.as_ref().ok());
    let Some(first) = readable().next() else { return Ok(Default::default()) };
    let has = |column: &str| readable().any(|row| row.get(column).is_some());
    let own = || first.values.iter().map(|(name, _)| name.as_str());
    let lacks = |column: &str| format!("the file has no column `{column}`, only {}", quoted_list(own()));
    let (fields, label) = (&probe.signature.fields, label_column(named));
    let column_of = |field: &Field| match field.name.as_str() {
        name if has(name) => Ok(name.to_owned()),
        _ if fields.len() == 1 && has(TEXT) && label != TEXT => Ok(TEXT.into()),
        name => Err(Flaw::new(Code::UnknownName, lacks(name), "give the probe's parameter and its column one name")),
    };
    let columns: Vec<String> = fields.iter().map(column_of).collect::<Result<_, _>>()?;
    let holds_labels =
        |column: &str| readable().any(|row| row.get(column).is_some_and(|label| is_answer(label, probe, parts)));
    // Any column may look like a number or a text, so none is taken for the labels of such a probe.
    let is_open_ended = probe.signature.result.as_ref().is_some_and(|ty| ty.item().is_none());
    if holds_labels(label) || is_open_ended && has(label) {
        return Ok((columns, label.into()));
    }
    let is_free = |name: &&str| columns.iter().all(|taken| !taken.eq_ignore_ascii_case(name));
    let others: Vec<&str> = own().filter(is_free).filter(|name| !is_open_ended && holds_labels(name)).collect();
    let way_out = |column: &str| {
        let column = if afsmc_grammar::is_word(column) { column.into() } else { format!("{column:?}") };
        match named {
            Some(file) => format!("name the column of the labels: `examples {:?} label {column}`", file.path.text),
            None => format!("call the column of the labels `{LABEL}`"),
        }
    };
    let is_number = |label: &Json| label.is_number() || label.as_str().is_some_and(|text| text.parse::<u64>().is_ok());
    let message = match (&others[..], named) {
        // A test set has no line on which to name its column.
        (&[only], None) => return Ok((columns, only.into())),
        _ if !has(label) => lacks(label),
        _ if readable().filter_map(|row| row.get(label)).all(is_number) => {
            format!("the column `{label}` holds numbers, but a label is the name of a choice")
        }
        ([], _) => return Ok((columns, label.into())),
        _ => format!("the column `{label}` names no choice of `{}`", probe.signature.name),
    };
    Err(Flaw::new(Code::UnknownName, message, way_out(others.first().unwrap_or(&"COLUMN"))))
}

/// An argument as the model is shown it.
fn argument(written: &Json, parameter: &Field, parts: &Parts) -> Result<String, Flaw> {
    match written {
        Json::String(text) => Ok(text.clone()),
        Json::Number(number) if parameter.ty == Type::Text => Ok(number.to_string()),
        other => match read_value(other, &parameter.ty, parts) {
            Ok(value) => Ok(parts.show(&value, &parameter.ty).plain().to_string()),
            Err(flaw) => {
                let help = "correct the value, or remove the example";
                Err(Flaw::new(Code::TypeMismatch, format!("`{}` {flaw}", parameter.name), help))
            }
        },
    }
}
