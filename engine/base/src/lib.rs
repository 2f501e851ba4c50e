//! What the crates of afsmc's engine share: errors, progress, files and the disk cache.

pub mod cache;
mod error;
pub mod files;
pub mod math;
pub mod model_folder;
mod progress;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::{EngineError, Result};
pub use progress::Progress;

/// The language model that is used when none is named.
pub const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";

/// Locks `mutex`, also after a thread has panicked with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
