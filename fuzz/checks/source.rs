//! Any bytes as a source file: parsed, lowered, drawn, stored and briefly explored.
//!
//! What follows a form feed is the contents of every file that the source names.

use afsmc_compiler::{Files, compile, listing, render};
use afsmc_runtime::Table;
use std::io;
use std::path::{Path, PathBuf};

/// Enough for the prover to take every kind of step, and few enough to leave the parser most of the time.
const PROVED_STATES: usize = 20;

struct Beside<'a>(&'a [u8]);

impl Files for Beside<'_> {
    fn read(&mut self, path: &Path) -> io::Result<(PathBuf, Vec<u8>)> {
        Ok((path.file_name().unwrap_or_default().into(), self.0.into()))
    }
}

pub(crate) fn check(bytes: &[u8]) {
    let mut parts = bytes.splitn(2, |&byte| byte == b'\x0c');
    let (source, beside) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let mut compilation = compile(Path::new("m.afsm"), source, &[], &mut Beside(beside));
    assert_eq!(compilation.program.is_none(), compilation.diagnostics.iter().any(|finding| finding.is_error()));
    if let Some(program) = &compilation.program {
        let reloaded = Table::from_built(program.table.to_built().unwrap().as_bytes()).unwrap();
        assert_eq!(listing::table_text(&reloaded), listing::table_text(&program.table));
        compilation.diagnostics.extend(program.prove(PROVED_STATES, &mut |_| {}).diagnostics);
    }
    for finding in &compilation.diagnostics {
        assert!(!finding.help.contains("please report"), "{}", finding.message);
        let drawn = render::human(finding, &compilation.sources, false) + &render::short(finding, &compilation.sources);
        assert!(!drawn.contains(|letter: char| letter.is_control() && letter != '\n'), "{drawn:?}");
        serde_json::from_str::<serde_json::Value>(&render::json(finding, &compilation.sources)).unwrap();
    }
}
