//! Translates a statechart in SCXML, or in XState's JSON, into `.afsm` source that behaves as it does.
//!
//! A reader (`scxml`, `xstate`) fills a `Chart` by its own notation's rules. `lower` rewrites what our language
//! says differently, and `write` prints the result. Whatever is lost on the way is a [`Finding`].

mod chart;
mod finding;
mod lower;
mod names;
mod scxml;
mod write;
mod xstate;

pub use finding::{Finding, Severity};

use encoding_rs::{Encoding, UTF_8};
use finding::Findings;

/// The largest file that is read.
pub const MAX_BYTES: usize = 8 << 20;

/// The result of importing a file.
#[derive(Debug)]
pub struct Imported {
    /// The formatted machine, unless the file could not be read as a statechart.
    pub source: Option<String>,
    /// Every way in which it differs from the original, in the order of the file.
    pub findings: Vec<Finding>,
}

/// Imports a file's contents. The machine is called `name` unless the file names it.
pub fn import(name: &str, contents: &[u8]) -> Imported {
    let mut findings = Findings::default();
    if contents.len() > MAX_BYTES {
        findings.error(0, format!("the file is larger than the limit of {} MiB", MAX_BYTES >> 20), "");
        return Imported { source: None, findings: findings.located("") };
    }
    let (text, _, is_malformed) = declared_encoding(contents).unwrap_or(UTF_8).decode(contents);
    let chart = match text.trim_start().chars().next() {
        _ if is_malformed => {
            let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
            findings.refuse(at, "the file is not UTF-8", "save it as UTF-8")
        }
        Some('<') => scxml::read(name, &text, &mut findings),
        Some('{') => xstate::read(name, &text, &mut findings),
        _ => findings.refuse(0, "this is neither SCXML nor JSON", xstate::HOW_TO_EXPORT),
    };
    let source = chart.and_then(|mut chart| {
        lower::lower(&mut chart, &mut findings);
        afsmc_grammar::format(&write::source(&chart)).or_else(|| {
            findings.refuse(0, "the machine is nested too deeply to be written", "flatten its states or its conditions")
        })
    });
    Imported { source, findings: findings.located(&text) }
}

/// The encoding that an XML declaration names. A byte order mark overrides it.
fn declared_encoding(contents: &[u8]) -> Option<&'static Encoding> {
    let declaration = contents.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?;
    let label = str::from_utf8(declaration).ok()?.split_once("encoding")?.1.split(['"', '\'']).nth(1)?;
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    Encoding::for_label(label.as_bytes()).map(Encoding::output_encoding)
}
