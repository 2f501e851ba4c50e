//! Ways to compile a source and to call the command.

use afsmc_compiler::{Compilation, DEFAULT_MAX_STATES, Diagnostic, NoFiles, Setting, compile, render};
use afsmc_runtime::{Machine, Record, Table};
use serde_json::Value as Json;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The files of a folder with this extension, by name. There must be some.
pub(crate) fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(root().join(folder)).unwrap_or_else(|error| panic!("{folder}: {error}"));
    let mut paths: Vec<_> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .collect();
    paths.sort();
    assert!(!paths.is_empty(), "{folder} has no .{extension} file");
    paths
}

pub(crate) fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

/// A committed file must have this text. `INSTA_UPDATE=always` writes it.
pub(crate) fn assert_fresh(path: impl AsRef<Path>, text: &str) {
    let path = root().join(path);
    if std::fs::read_to_string(&path).ok().as_deref() != Some(text) {
        assert!(std::env::var("INSTA_UPDATE").is_ok_and(|when| when == "always"), "{path:?} should read:\n{text}");
        std::fs::write(&path, text).unwrap();
    }
}

pub(crate) fn compiled(source: &str, settings: &[&str]) -> Compilation {
    let settings: Vec<Setting> = settings.iter().map(|setting| setting.parse().unwrap()).collect();
    compile(Path::new("machine.afsm"), source.as_bytes(), &settings, &mut NoFiles)
}

/// Everything that `afsmc check` finds.
pub(crate) fn checked(source: &str, settings: &[&str]) -> Compilation {
    let mut compilation = compiled(source, settings);
    if let Some(program) = &compilation.program {
        compilation.diagnostics.extend(program.prove(DEFAULT_MAX_STATES, &mut |_| {}).diagnostics);
    }
    compilation
}

pub(crate) fn drawn(compilation: &Compilation) -> String {
    compilation.diagnostics.iter().map(|diagnostic| render::human(diagnostic, &compilation.sources, false)).collect()
}

pub(crate) fn codes(diagnostics: &[Diagnostic]) -> Vec<&'static str> {
    let mut codes: Vec<_> = diagnostics.iter().map(|diagnostic| diagnostic.code.name()).collect();
    codes.sort_unstable();
    codes
}

pub(crate) fn table(source: &str) -> Arc<Table> {
    let compilation = compiled(source, &[]);
    let findings = drawn(&compilation);
    compilation.program.unwrap_or_else(|| panic!("{findings}")).table
}

/// The records of a run on these lines, with no model.
pub(crate) fn records(table: &Arc<Table>, lines: &[impl AsRef<str>]) -> Vec<Json> {
    let mut records = Vec::new();
    let mut keep = |record: &Record<'_>| records.push(serde_json::to_value(record).unwrap());
    let mut machine = Machine::start(table.clone(), &mut keep);
    (1..).zip(lines).for_each(|(number, line)| machine.feed(number, line.as_ref(), &mut keep));
    records
}

/// One field of each record.
pub(crate) fn column(records: &[Json], field: &str) -> Json {
    records.iter().map(|record| record[field].clone()).collect()
}

/// A folder to run the command in.
pub(crate) struct Folder(pub(crate) tempfile::TempDir);

#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) status: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Folder {
    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    /// Runs a line as a person would type it into bash.
    pub(crate) fn shell(&self, line: &str) -> std::process::Output {
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("afsmc() {{ \"$AFSMC\" \"$@\"; }}\n{line}")]).current_dir(self.0.path());
        shell.env("AFSMC", env!("CARGO_BIN_EXE_afsmc")).env("NO_COLOR", "1").output().unwrap()
    }

    pub(crate) fn afsmc(&self, arguments: &str, input: &str) -> Output {
        afsmc_in(self.0.path(), arguments, input)
    }
}

pub(crate) fn command(folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_afsmc"));
    command.current_dir(folder).args(arguments.split(' ')).env("NO_COLOR", "1");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub(crate) fn afsmc_in(folder: &Path, arguments: &str, input: &str) -> Output {
    afsmc_with(folder, arguments, input, &[])
}

pub(crate) fn afsmc_with(folder: &Path, arguments: &str, input: &str, variables: &[(&str, &str)]) -> Output {
    let mut child = command(folder, arguments).envs(variables.iter().copied()).spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_owned());
    // The command may rightly stop reading early.
    std::thread::spawn(move || stdin.write_all(input.as_bytes()));
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { status: output.status.code().expect("it was killed"), out: text(output.stdout), err: text(output.stderr) }
}

impl Output {
    /// The records of a model's answers, from a run that must have succeeded.
    pub(crate) fn answers(&self) -> Vec<Json> {
        assert_eq!(self.status, 0, "{}", self.err);
        self.json().into_iter().filter(|record| record["input"]["answer"].is_string()).collect()
    }

    pub(crate) fn json(&self) -> Vec<Json> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
