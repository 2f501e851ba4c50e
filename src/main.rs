//! The `afsmc` command.

fn main() {}
