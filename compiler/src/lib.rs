//! From the text of an `.afsm` file to a table, with everything that is wrong with it as data.
//!
//! [`compile`] parses (`load`), resolves names (`resolve`), checks types (`typecheck`) and lowers the typed tree
//! (`typed`, `lower`). The compiler does no IO: files come through [`Files`].

#![cfg_attr(
    not(feature = "prove"),
    expect(dead_code, reason = "some of what lowering notes is only for the prover's findings")
)]

mod analysis;
mod diagnostic;
mod example_file;
mod format;
mod lints;
mod live;
mod load;
mod lower;
mod program;
#[cfg(feature = "prove")]
mod prove;
pub mod render;
mod resolve;
mod script;
mod sources;
pub mod standard;
mod symbols;
mod testing;
mod typecheck;
mod typed;

pub use afsmc_runtime::{counted, listing};
pub use analysis::{Analysis, analyse};
pub use diagnostic::{Code, Diagnostic, Severity};
pub use example_file::ExampleFile;
pub use format::{Unformatted, format};
pub use live::{Needs, needs};
pub use load::{Files, MAX_FILE_BYTES, NoFiles};
pub use program::{Compilation, Program, Setting, compile};
pub use script::{Effects, Script, Typed};
pub use sources::{Location, Sources};
pub use symbols::{Offer, Symbol, SymbolKind, Symbols};
pub use testing::{TestReport, TestResult};
#[cfg(feature = "prove")]
pub use {afsmc_prover::DEFAULT_MAX_STATES, prove::Checked};
