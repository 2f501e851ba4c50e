//! What a newcomer meets: `new`, `--help`, completions and colours.

use crate::support::{Folder, afsmc_with, command, read};

fn contents(folder: &Folder, file: &str) -> String {
    read(folder.0.path().join(file))
}

#[test]
fn a_new_machine_is_formatted_proved_and_fully_tested() {
    let folder = Folder::with(&[]);
    for arguments in ["new shop", "check shop.afsm --deny-warnings", "fmt --check shop.afsm"] {
        let output = folder.afsmc(arguments, "");
        assert_eq!((output.status, &*output.err), (0, ""), "{arguments}: {output:?}");
    }
    let test = folder.afsmc("test shop.afsm", "");
    assert!(test.status == 0 && !test.out.contains("untaken"), "{test:?}");
}

#[test]
fn any_name_gives_a_machine_and_a_next_step_that_works() {
    for (name, file, machine) in [
        ("my-bot", "my-bot.afsm", "my_bot"),
        ("some/dir/x", "some/dir/x.afsm", "x"),
        ("x.afsm", "x.afsm", "x"),
        ("v1.2", "v1.2.afsm", "v1_2"),
        ("3d", "3d.afsm", "my_3d"),
        ("café", "café.afsm", "café"),
        ("state", "state.afsm", "state"),
        ("-x", "-x.afsm", "x"),
        ("it's a bot", "it's a bot.afsm", "it_s_a_bot"),
        ("½", "½.afsm", "starter"),
        ("+", "+.afsm", "starter"),
    ] {
        let folder = Folder::with(&[]);
        let said = String::from_utf8(command(folder.0.path(), "new --").arg(name).output().unwrap().stdout).unwrap();
        assert!(contents(&folder, file).contains(&format!("\nmachine {machine}\n")), "{name}");
        let check = folder.shell(said.lines().find(|line| line.contains("afsmc check")).unwrap());
        assert!(check.status.success(), "{said}{check:?}");
    }
}

#[test]
fn new_overwrites_nothing_and_needs_a_name() {
    let folder = Folder::with(&[("mine.afsm", "precious")]);
    for (name, reason) in [
        ("mine", "exists already"),
        ("mine.afsm", "exists already"),
        ("mine.afsm/x", "cannot write"),
        ("dir/", "no name"),
        (".", "no name"),
        ("dir/..", "no name"),
    ] {
        let output = folder.afsmc(&format!("new {name}"), "");
        assert!(output.status == 2 && output.err.contains(reason), "{name}: {output:?}");
    }
    assert_eq!((contents(&folder, "mine.afsm"), folder.0.path().read_dir().unwrap().count()), ("precious".into(), 1));
}

#[test]
#[ignore = "needs the default model"]
fn a_new_machine_understands_messages_that_are_not_among_its_examples() {
    let cases = [
        ("What time do you open on Saturday?", "reply"),
        ("are you open today", "reply"),
        ("The lamp I bought is broken", "send_voucher"),
        ("Do you have this in a larger size?", "hand_over"),
        ("Terrible quality, I am so disappointed", "send_voucher"),
        ("My parcel came damaged", "hand_over"),
        ("Until when is the store open this evening?", "reply"),
        ("Tell me a joke", "hand_over"),
    ];
    let folder = Folder::with(&[("inbox", &cases.map(|(message, _)| message).join("\n"))]);
    folder.afsmc("new shop", "");
    let answers = folder.afsmc("run shop.afsm --text message --input inbox --format json", "").answers();
    let ops: Vec<_> = answers.iter().map(|record| record["ops"][0]["op"].as_str().unwrap()).collect();
    assert_eq!(ops, cases.map(|(_, op)| op));
}

fn commands(folder: &Folder) -> Vec<String> {
    let help = folder.afsmc("--help", "").out;
    let rows = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    rows.flat_map(|row| row.split_whitespace().next()).filter(|name| *name != "help").map(String::from).collect()
}

#[test]
fn every_command_has_examples_that_it_accepts() {
    let folder = Folder::with(&[]);
    assert!(commands(&folder).len() > 10);
    for name in commands(&folder) {
        let help = folder.afsmc(&format!("{name} --help"), "").out;
        let (_, examples) = help.split_once("\nExamples:\n").unwrap_or_else(|| panic!("`{name}` has no examples"));
        assert!(examples.contains(&format!("afsmc {name}")), "{help}");
        for example in examples.lines().filter_map(|line| line.strip_prefix("  afsmc ")) {
            // clap reads from the left, so it refuses a wrong option before it comes to `--help`.
            let output = folder.shell(&format!("afsmc {} --help", example.split(['>', '|']).next().unwrap()));
            assert!(output.status.success(), "{example}: {output:?}");
        }
    }
}

#[test]
fn completions_know_the_commands_and_the_codes() {
    let folder = Folder::with(&[]);
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = folder.afsmc(&format!("completions {shell}"), "").out;
        assert!(
            commands(&folder).iter().all(|name| script.contains(name)) && script.contains("counterexample"),
            "{shell}"
        );
    }
    let complete = "eval \"$(afsmc completions bash)\"; COMP_WORDS=(afsmc explain dead-t); COMP_CWORD=2; _afsmc afsmc dead-t explain";
    assert_eq!(folder.shell(&format!("{complete}; echo ${{COMPREPLY[@]}}")).stdout, b"dead-transition\n");
}

#[test]
fn no_color_wins_in_every_kind_of_output() {
    let folder = Folder::with(&[("bad.afsm", "machine m\nop o\nstate a { always -> a }")]);
    folder.afsmc("new shop", "");
    let all = [
        "--help",
        "run --help",
        "nonsense",
        "check bad.afsm",
        "check missing",
        "graph bad.afsm",
        "test shop.afsm",
        "explain unused",
        "run shop.afsm --model none",
    ];
    for arguments in all {
        for (no_color, has_colour) in [("", true), ("1", false)] {
            let output = afsmc_with(folder.0.path(), arguments, "", &[("CLICOLOR_FORCE", "1"), ("NO_COLOR", no_color)]);
            assert_eq!((output.out + &output.err).contains('\x1b'), has_colour, "{arguments}");
        }
    }
}
