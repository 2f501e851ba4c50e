//! Failures as the exceptions of `afsmc.errors`.

use afsmc_host::{HostError, Rejection};
use miette::Diagnostic;
use pyo3::{PyErr, import_exception};

import_exception!(afsmc.errors, Error);
import_exception!(afsmc.errors, CompileError);
import_exception!(afsmc.errors, InvalidInput);
import_exception!(afsmc.errors, Fault);
import_exception!(afsmc.errors, UnknownKey);
import_exception!(afsmc.errors, Busy);
import_exception!(afsmc.errors, StoreError);
import_exception!(afsmc.errors, Stopped);

/// With its causes and its advice, as the command would show it.
pub(crate) fn of_failure(failure: HostError) -> PyErr {
    let chain = std::iter::successors(Some(&failure as &dyn std::error::Error), |&cause| cause.source());
    let mut text = Vec::from_iter(chain.map(ToString::to_string)).join(": ");
    text.extend(failure.help().map(|help| format!("\nhelp: {help}")));
    match failure {
        HostError::Store(_) | HostError::Snapshot(_) => StoreError::new_err(text),
        _ => Error::new_err(text),
    }
}

pub(crate) fn of_rejection(rejection: Rejection) -> PyErr {
    let text = rejection.to_string();
    match rejection {
        Rejection::Invalid { records, .. } => InvalidInput::new_err((text, array(&records))),
        Rejection::UnknownKey => UnknownKey::new_err(text),
        Rejection::Busy(_) => Busy::new_err(text),
        Rejection::Storage(_) => StoreError::new_err(text),
        Rejection::Stopped => Stopped::new_err(text),
    }
}

/// Texts of JSON as one.
pub(crate) fn array(items: &[String]) -> String {
    format!("[{}]", items.join(","))
}
