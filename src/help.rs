//! The examples under each command's `--help`.

use crate::terminal::{FAINT, STRONG};
use clap::Command;

/// By command: what someone wants, and what to type for it.
const EXAMPLES: &[(&str, &[(&str, &str)])] = &[
    (
        "afsmc",
        &[
            ("Start a machine", "afsmc new shop"),
            ("Prove its rules", "afsmc check shop.afsm"),
            ("Type messages to it", "afsmc run shop.afsm --text message"),
        ],
    ),
    (
        "new",
        &[
            ("Write shop.afsm", "afsmc new shop"),
            ("Write it into a folder, which is made if need be", "afsmc new bots/shop"),
        ],
    ),
    (
        "check",
        &[
            ("Find mistakes, and prove the properties", "afsmc check shop.afsm"),
            ("Prove them for another value of a param", "afsmc check shop.afsm --set budget=100"),
            ("In CI", "afsmc check *.afsm --deny-warnings --format short"),
        ],
    ),
    (
        "run",
        &[
            ("Type one message a line", "afsmc run shop.afsm --text message"),
            (
                "Read JSON Lines, and print a record for each step",
                "afsmc run shop.afsm --input events.jsonl --format json",
            ),
            ("Keep the run, and go on from it next time", "afsmc run shop.afsm --text message --store shop.run"),
            (
                "Carry out an op with a command, which reads it as JSON",
                "afsmc run shop.afsm --op 'hand_over=./mail.sh'",
            ),
            ("A run for each customer", "afsmc run shop.afsm --key customer --store shop.db --format json"),
            ("Give the model's answers yourself", "afsmc run shop.afsm --model none"),
            (
                "Keep the run, and let a script do an op",
                "afsmc run shop.afsm --store shop.store --op refund=./refund.sh",
            ),
        ],
    ),
    (
        "host",
        &[
            ("Serve a run for each customer", "afsmc host shop.afsm --store shop.db"),
            (
                "Post an op to your own service",
                "afsmc host shop.afsm --store shop.db --op refund=http://127.0.0.1:8000/refunds",
            ),
        ],
    ),
    ("runs", &[("See who has waited for a day", "afsmc runs shop.db --in waiting --idle 1d")]),
    ("migrate", &[("See whether every run fits an edit", "afsmc migrate shop.afsm --store shop.db --dry-run")]),
    (
        "erase",
        &[
            ("Forget a customer", "afsmc erase shop.db --key c42"),
            ("Clear out old runs", "afsmc erase shop.db --finished-before 30d"),
        ],
    ),
    ("log", &[("See how a stored run ended", "afsmc log shop.store --last 20")]),
    ("replay", &[("See what an edit would have changed", "afsmc replay shop.afsm --store shop.store")]),
    (
        "test",
        &[("Run the tests", "afsmc test shop.afsm"), ("Accept a change to the table", "afsmc test shop.afsm --update")],
    ),
    (
        "log",
        &[
            ("Print the last ten steps", "afsmc log shop.run --last 10"),
            ("Print every record", "afsmc log shop.run --format json"),
        ],
    ),
    (
        "replay",
        &[("See whether an edited machine would have done the same", "afsmc replay shop.afsm --store shop.run")],
    ),
    ("build", &[("Prove it, and write its table", "afsmc build shop.afsm -o shop.table")]),
    (
        "graph",
        &[
            ("Draw it", "afsmc graph shop.afsm --format svg > shop.svg"),
            ("Mark the run that breaks a rule", "afsmc graph shop.afsm --format svg --counterexample > bug.svg"),
            ("Mark where a stored run has been", "afsmc graph shop.afsm --format svg --store shop.run > run.svg"),
            ("Draw one state, two levels deep", "afsmc graph shop.afsm --format svg --state busy --depth 2 > busy.svg"),
            ("Let Graphviz lay it out", "afsmc graph shop.afsm --format dot | dot -Tpdf > shop.pdf"),
        ],
    ),
    (
        "view",
        &[
            ("Step through a machine in a browser", "afsmc view shop.afsm"),
            ("Also look at its stored runs", "afsmc view shop.afsm --store shop.store"),
        ],
    ),
    (
        "import",
        &[
            ("Bring in SCXML", "afsmc import door.scxml > door.afsm"),
            ("Bring in an XState machine's configuration", "afsmc import door.json > door.afsm"),
        ],
    ),
    ("fmt", &[("Format a file", "afsmc fmt shop.afsm"), ("In CI", "afsmc fmt --check *.afsm")]),
    (
        "eval",
        &[
            ("Cross-validate a probe's own examples", "afsmc eval shop.afsm"),
            (
                "Find a threshold at which 98% are right",
                "afsmc eval shop.afsm --probe topic --data labelled.csv --precision 0.98",
            ),
        ],
    ),
    (
        "serve",
        &[
            ("Load the model once", "afsmc serve --socket engine.sock"),
            ("Let a machine use it", "afsmc run shop.afsm --model unix:engine.sock"),
        ],
    ),
    ("lsp", &[("The command to give your editor", "afsmc lsp")]),
    ("probe", &[("Answer a file of prompts", "afsmc probe --input prompts.jsonl")]),
    ("explain", &[("Read about a finding", "afsmc explain dead-end"), ("List them all", "afsmc explain")]),
    (
        "completions",
        &[
            ("Bash", "afsmc completions bash > ~/.local/share/bash-completion/completions/afsmc"),
            ("Zsh, with ~/.zfunc in your fpath", "afsmc completions zsh > ~/.zfunc/_afsmc"),
            ("Fish", "afsmc completions fish > ~/.config/fish/completions/afsmc.fish"),
        ],
    ),
];

/// The command and its subcommands, each with its examples at the end of its help.
pub(crate) fn with_examples(command: Command) -> Command {
    let Some((_, examples)) = EXAMPLES.iter().find(|(name, _)| *name == command.get_name()) else { return command };
    let heading = STRONG.underline();
    let mut text = command.get_after_help().map(|earlier| format!("{earlier}\n\n")).unwrap_or_default();
    text += &format!("{heading}Examples:{heading:#}");
    for (purpose, line) in *examples {
        text += &format!("\n  {FAINT}# {purpose}{FAINT:#}\n  {line}");
    }
    command.after_help(text).mut_subcommands(with_examples)
}
