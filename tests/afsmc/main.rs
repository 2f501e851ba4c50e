//! The tests of the whole product, in one binary so that it is linked once.

mod built_tables;
mod commands;
mod conversation;
mod costs;
mod diagnostics;
mod docs;
mod editors;
mod embedding;
mod examples;
mod explanations;
mod first_steps;
mod formatting;
mod fuzzed;
mod hosting;
mod layers;
mod limits;
mod lsp;
mod ordinary_files;
mod pictures;
mod pitfalls;
mod probes;
mod proofs;
mod random;
mod real_clock;
mod run;
mod semantics;
#[cfg(unix)]
mod serve;
mod servers;
mod shared_cases;
mod support;
mod tutorial;
