//! Prints the tables of docs/conversation.md: what the chat's reflexes save, and how a long talk holds up.

mod endurance;
mod reflexes;

fn main() -> miette::Result<()> {
    // Cargo passes `--bench`, and any other word picks a table.
    let only = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    if only.as_deref().is_none_or(|only| only == "reflexes") {
        reflexes::print()?;
    }
    if only.as_deref().is_none_or(|only| only == "endurance") {
        endurance::print()?;
    }
    Ok(())
}
