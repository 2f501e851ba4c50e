//! Times the standard ops, and stored runs through the command:
//! `cargo bench --bench host [ops|store|keys|http|idle|ten-million]`.

mod keys;
mod ops;
mod store;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

fn main() -> Outcome {
    let parts = Vec::from_iter(std::env::args().skip(1).filter(|argument| !argument.starts_with('-')));
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    // A temporary folder may be in memory, where a sync costs nothing.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    if is_wanted("ops") {
        ops::measure(folder.path())?;
    }
    if is_wanted("store") {
        store::measure(folder.path(), &[10, 100_000, 1_000_000])?;
        store::measure_lone_events(folder.path())?;
    }
    if is_wanted("keys") {
        keys::measure_stream(folder.path())?;
    }
    if is_wanted("http") {
        keys::measure_http(folder.path())?;
    }
    if is_wanted("idle") {
        keys::measure_idle(folder.path())?;
    }
    if is_wanted("ten-million") {
        store::measure(folder.path(), &[10_000_000])?;
    }
    Ok(())
}
