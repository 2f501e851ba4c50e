//! `afsmc._native`. Inputs, records and ops cross as JSON, and `python/afsmc/_native.pyi` has the types.

mod definition;
mod errors;
mod host;
mod mailbox;
mod models;
mod session;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;
    use std::ffi::OsString;
    use std::process::ExitCode;

    #[pymodule_export]
    use crate::{
        definition::Definition,
        host::Host,
        models::Models,
        session::{Op, Session},
    };

    /// The command. It gives its exit status.
    #[pyfunction]
    fn main(py: Python<'_>, words: Vec<OsString>) -> u8 {
        let status = py.detach(|| afsmc::main(words));
        (0..u8::MAX).find(|&number| ExitCode::from(number) == status).unwrap_or(u8::MAX)
    }
}
