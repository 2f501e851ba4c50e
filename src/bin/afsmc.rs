//! The `afsmc` command.

fn main() -> std::process::ExitCode {
    afsmc::main(std::env::args_os().collect())
}
