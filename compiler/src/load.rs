//! Reads and parses a file, with the files that it uses and its probes' example files.

use crate::{Code, Diagnostic, Sources};
use afsmc_grammar::Parsed;
use afsmc_grammar::ast::{File, Import, Name, Span, ValueKind};
use foldhash::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

/// The largest `.afsm` file.
pub(crate) const MAX_SOURCE_BYTES: usize = 8 << 20;
/// The most that a machine's files may hold together, examples included. [`Files`] need read no further.
pub const MAX_FILE_BYTES: usize = 64 << 20;

/// Where the files named by `use` and `examples` come from.
pub trait Files {
    /// A file's contents, and a name that is the same by whichever path the file is reached.
    fn read(&mut self, path: &Path) -> io::Result<(PathBuf, Vec<u8>)>;
}

/// For a source that names no other file.
#[derive(Clone, Copy, Debug)]
pub struct NoFiles;

impl Files for NoFiles {
    fn read(&mut self, _: &Path) -> io::Result<(PathBuf, Vec<u8>)> {
        Err(io::Error::new(io::ErrorKind::NotFound, "this source was given as text, so it has no files beside it"))
    }
}

/// A machine's files, parsed and merged.
#[derive(Debug, Default)]
pub(crate) struct Loaded {
    pub(crate) file: File,
    /// For the path after each `examples`, its text among the sources.
    pub(crate) example_files: HashMap<Span, usize>,
    /// The whole of each example file, with its path in the source.
    example_spans: Vec<(Span, Span)>,
    /// The words of whatever could not be read. Such a name may be declared or used there.
    pub(crate) doubtful_names: HashSet<String>,
    /// One of the files says `use std`.
    pub(crate) uses_std: bool,
    /// All of the file that that brings in.
    std_span: Option<Span>,
    /// A file is missing, so any unknown name may be one of its own.
    pub(crate) lacks_a_file: bool,
    /// Checking it would only find mistakes that follow from those reported.
    pub(crate) is_shapeless: bool,
}

struct Loader<'a> {
    files: &'a mut dyn Files,
    sources: &'a mut Sources,
    diagnostics: &'a mut Vec<Diagnostic>,
    loaded: Loaded,
    /// Each import still to read, with the file that names it.
    pending: Vec<(PathBuf, Import)>,
}

pub(crate) fn load(
    path: &Path,
    bytes: &[u8],
    files: &mut dyn Files,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Loaded {
    let mut loader = Loader { files, sources, diagnostics, loaded: Loaded::default(), pending: Vec::new() };
    let Some(mut machine) = loader.parse(path, bytes) else { return Loaded { is_shapeless: true, ..loader.loaded } };
    let mut seen = HashSet::default();
    while let Some((user, import)) = loader.pending.pop() {
        let (path, (identity, bytes)) = match &import {
            Import::Std(_) => ("std".into(), (PathBuf::new(), include_bytes!("std.afsm").into())),
            Import::File(name) => match loader.read(&user, name) {
                Some(found) => found,
                None => {
                    loader.loaded.lacks_a_file = true;
                    continue;
                }
            },
        };
        loader.loaded.uses_std |= matches!(import, Import::Std(_));
        if seen.insert(identity) {
            let start = loader.sources.size() as u32;
            loader.merge(&mut machine, &path, &bytes, &import);
            if matches!(import, Import::Std(_)) {
                loader.loaded.std_span = Some(Span { start, end: loader.sources.size() as u32 });
            }
        }
    }
    Loaded { file: machine, ..loader.loaded }
}

/// Adds an `.afsm` file to the sources, and reports its syntax errors.
pub(crate) fn parse_source(
    path: &Path,
    bytes: &[u8],
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Parsed<File>> {
    if bytes.len() > MAX_SOURCE_BYTES {
        let span = sources.add(path.display().to_string(), "").span(0..0);
        let message = format!("the file is larger than the limit of {} MiB", MAX_SOURCE_BYTES >> 20);
        let help = "move long lists of examples into an `examples` file";
        diagnostics.push(Diagnostic::new(Code::Limit, span, message, help));
        return None;
    }
    let index = decode(path, bytes, sources, diagnostics)?;
    let source = sources.file(index);
    let mut parsed = afsmc_grammar::parse_file(&source.text, source.base);
    diagnostics.extend(parsed.errors.drain(..).map(Diagnostic::from));
    Some(parsed)
}

/// Adds a file to the sources, and says whether it is text.
pub(crate) fn decode(
    path: &Path,
    bytes: &[u8],
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<usize> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let readable = text.split_once(char::REPLACEMENT_CHARACTER).filter(|_| is_malformed);
    let source = sources.add(path.display().to_string(), readable.map_or(&text, |(before, _)| before));
    let end = source.span(source.text.len()..source.text.len());
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        let (message, help) = ("this is a workbook or an archive, not text", "save it as \"CSV UTF-8\"");
        diagnostics.push(Diagnostic::new(Code::Syntax, source.span(0..0), message, help));
        return None;
    }
    if is_malformed {
        let help = "save it as UTF-8; it may be in UTF-16 or in a Windows code page now";
        diagnostics.push(Diagnostic::new(
            Code::Syntax,
            end,
            format!("from here on the file is not {}", encoding.name()),
            help,
        ));
        return None;
    }
    Some(sources.index_of(end))
}

impl Loader<'_> {
    fn read(&mut self, user: &Path, name: &Name) -> Option<(PathBuf, (PathBuf, Vec<u8>))> {
        let path = user.parent().unwrap_or(user).join(&name.text);
        let failure = match self.files.read(&path) {
            Ok(found) if self.sources.size() + found.1.len() <= MAX_FILE_BYTES => return Some((path, found)),
            Ok(_) => {
                let message =
                    format!("with `{}`, the machine's files pass the limit of {} MiB", name.text, MAX_FILE_BYTES >> 20);
                Diagnostic::new(Code::Limit, name.span, message, "use a smaller file")
            }
            Err(error) => {
                let message = format!("cannot read `{}`: {error}", path.display());
                Diagnostic::new(Code::UnknownName, name.span, message, "a path is relative to the file that holds it")
            }
        };
        self.diagnostics.push(failure);
        None
    }

    fn parse(&mut self, path: &Path, bytes: &[u8]) -> Option<File> {
        let mut parsed = parse_source(path, bytes, self.sources, self.diagnostics)?;
        let skipped = parsed.skipped.iter().map(|&span| self.sources.text(span));
        let words =
            skipped.flat_map(|text| text.split(|character: char| !character.is_alphanumeric() && character != '_'));
        self.loaded.doubtful_names.extend(words.map(String::from));
        self.loaded.is_shapeless |= parsed.is_shapeless;
        self.pending.extend(parsed.tree.imports.drain(..).rev().map(|import| (path.into(), import)));
        for name in parsed.tree.probes.iter().flat_map(|probe| &probe.example_files).map(|file| &file.path) {
            let found = self
                .read(path, name)
                .and_then(|(path, (_, bytes))| decode(&path, &bytes, self.sources, self.diagnostics));
            let whole = found.map(|index| self.sources.file(index)).map(|file| file.span(0..file.text.len()));
            self.loaded.example_spans.extend(whole.map(|whole| (whole, name.span)));
            self.loaded.example_files.extend(found.map(|index| (name.span, index)));
        }
        Some(parsed.tree)
    }

    fn merge(&mut self, machine: &mut File, path: &Path, bytes: &[u8], import: &Import) {
        let (Import::Std(span) | Import::File(Name { span, .. })) = import;
        let (pending, reported) = (self.pending.len(), self.diagnostics.len());
        let Some(used) = self.parse(path, bytes) else { return self.loaded.lacks_a_file = true };
        if used.machine.is_some() {
            self.pending.truncate(pending);
            self.diagnostics.truncate(reported);
            let help = "move the declarations to share into a file with no `machine` line, and use that";
            self.diagnostics.push(Diagnostic::new(
                Code::TypeMismatch,
                *span,
                format!("`{}` is a machine, so it cannot be used", path.display()),
                help,
            ));
        } else {
            self.diagnostics.extend(machine_parts(&used).map(|span| {
                let help = "a used file holds only types, events, ops, probes, functions and components; if this is a machine, begin it with `machine NAME`";
                Diagnostic::new(Code::Syntax, span, "this belongs in a machine", help)
            }));
            machine.allows.extend(used.allows);
            machine.components.extend(used.components);
            machine.enums.extend(used.enums);
            machine.records.extend(used.records);
            machine.values.extend(used.values);
            machine.events.extend(used.events);
            machine.extents.extend(used.extents);
            machine.ops.extend(used.ops);
            machine.probes.extend(used.probes);
            return;
        }
        self.loaded.lacks_a_file = true;
    }
}

/// The first thing in a file that only a machine may hold.
pub(crate) fn machine_parts(file: &File) -> Option<Span> {
    let body = &file.body;
    let names = file.values.iter().filter(|value| value.kind != ValueKind::Function).map(|value| &value.name);
    let names = names.chain(file.renames.iter().map(|(old, _)| old));
    let names = names.chain(file.properties.iter().map(|property| &property.name));
    let names = names.chain(file.tests.iter().map(|test| &test.name));
    let names = names.chain(body.states.iter().map(|state| &state.name)).chain(&body.defers);
    let spans = names.map(|name| name.span).chain(body.handlers.iter().map(|handler| handler.span));
    let spans = spans.chain(body.initial.iter().map(|state| state.span));
    let spans = spans.chain(body.entry.iter().chain(&body.exit).map(|action| action.span));
    spans.chain(body.requests().map(|decide| decide.call.span)).min()
}

impl Loaded {
    /// Whether `use std` declares what is at this place.
    pub(crate) fn is_standard(&self, span: Span) -> bool {
        self.std_span.is_some_and(|std| std.contains(span))
    }

    /// Whether an `allow` silences a warning at this place.
    pub(crate) fn allows(&self, code: Code, span: Span) -> bool {
        let in_examples = self.example_spans.iter().find(|(whole, _)| whole.contains(span));
        let span = in_examples.map_or(span, |&(_, path)| path);
        self.file.allows.iter().any(|allow| allow.covers.contains(span) && allow.code.text == code.name())
    }
}
