//! `afsmc run` at a terminal.

use crate::support::Folder;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

const MACHINE: &str = "machine m\nenum Size { small, large }\nevent order(size: Size, note: text = \"\"), pay
    pub var orders = 0
    state idle { on order { orders = orders + 1 }; always if orders == 2 -> owing }
    state owing { on pay -> paid }
    final paid";

#[test]
#[ignore = "needs util-linux's `script`, for a terminal"]
fn a_terminal_has_help_completion_and_history_and_is_given_back() {
    let folder = Folder::with(&[("m.afsm", MACHINE)]);
    let mut script = Command::new("timeout");
    script.args(["60", "script", "-qec", r#"stty cols 100; "$AFSMC" run m.afsm; stty -a"#, "/dev/null"]);
    script.env("AFSMC", env!("CARGO_BIN_EXE_afsmc")).env("NO_COLOR", "1").env("TERM", "xterm");
    let mut child = script.current_dir(folder.0.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keys, mut screen) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut press = |typed: &str, awaited: &str| {
        keys.write_all(typed.as_bytes()).unwrap();
        let mut shown = Vec::new();
        while !shown.ends_with(awaited.as_bytes()) {
            let mut byte = [0];
            screen
                .read_exact(&mut byte)
                .unwrap_or_else(|_| panic!("no `{awaited}` in {:?}", String::from_utf8_lossy(&shown)));
            shown.extend(byte);
        }
        String::from_utf8(shown).unwrap()
    };
    press("", "idle");
    let help = press("help\r", "No active state takes pay.");
    assert!(help.contains(r#"send order(size: Size, note: text = "")"#), "{help}");
    press("", "> ");
    press("se\t\tl\t)\r", "orders");
    press("", "> ");
    press("\x1b[A\r", "owing");
    press("", "> ");
    press("send \t\r", "paid");
    assert!(!press("", "echoe").contains("-icanon"));
    assert!(child.wait().unwrap().success());
}
