//! Input past a limit is refused with a `limit` finding, and large input below it simply works.

use crate::support::{Folder, checked, codes, compiled, records, table};
use afsmc_runtime::{Machine, Record, Value};

#[test]
fn a_source_past_a_limit_is_refused_without_a_crash() {
    let nest = |open: &str, close: &str, count: usize| format!("{}{}", open.repeat(count), close.repeat(count));
    let chain = |count: usize, line: &dyn Fn(usize) -> String| (1..count).map(line).collect::<String>();
    for count in [600, 100_000] {
        let sources = [
            chain(count, &|n| format!("state s{n} {{\n")) + &"}".repeat(count - 1),
            format!("entry {{ {} }}", nest("if true {", "}", count)),
            format!("pub let x = {}1{}", "(".repeat(count), ")".repeat(count)),
            format!("pub let x = {}", "[".repeat(count) + "1" + &"]".repeat(count)),
            format!("pub let x = {}true", "not ".repeat(count)),
            format!("pub let x = {}1", "-".repeat(count)),
            format!("pub let x = 1{}", " + 1".repeat(count)),
            format!("pub let x = {}{{ 1 }}", "if true { 1 } else ".repeat(count)),
            format!("pub var x: {}int{} = []", "list<".repeat(count), ">".repeat(count)),
            format!("let a0 = 1\n{}", chain(count, &|n| format!("let a{n} = a{} + a{0}\n", n - 1))),
            format!("{}let a{count} = 1", chain(count, &|n| format!("let a{n} = a{} + 1\n", n + 1))),
            format!("param t0 = \"ab\"\n{}", chain(count.min(1_000), &|n| format!("param t{n} = t{} + t{0}\n", n - 1))),
        ];
        for source in sources {
            let output =
                Folder::with(&[("m.afsm", &format!("machine m\n{source}"))]).afsmc("check m.afsm --format short", "");
            assert!(
                output.status == 1 && output.out.lines().all(|line| line.contains("error[limit]")),
                "{}…: {output:.900?}",
                &source[..40]
            );
        }
    }
    let huge = Folder::with(&[("m.afsm", &"// padding\n".repeat(1 << 20))]).afsmc("check m.afsm", "");
    assert!(huge.status == 1 && huge.out.contains("8 MiB"), "{huge:?}");
}

#[test]
fn ten_thousand_states_and_a_thousand_regions_are_proved() {
    let ring: String = (0..10_000).map(|n| format!("state s{n} {{ on go -> s{} }}\n", (n + 1) % 10_000)).collect();
    assert_eq!(
        codes(&checked(&format!("machine m\nevent go\n{ring}recoverable home: in s0"), &[]).diagnostics),
        [""; 0]
    );
    let regions: String = (0..1_000)
        .map(|n| format!("state r{n} {{ state a{n} {{ on go -> b{n} }}; state b{n} {{ on go -> a{n} }} }}\n"))
        .collect();
    let source = format!("machine m\nevent go\nparallel p {{\n{regions}}}\ninvariant in_step: in a0 implies in a999");
    assert_eq!(codes(&checked(&source, &[]).diagnostics), [""; 0]);
}

/// Gives `t` 16 MiB.
fn with_a_long_text(rest: &str) -> String {
    format!("machine m\nvar t = \"ab\"\nevent go\nentry {{ {} }}\n{rest}", "t = t + t; ".repeat(23))
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

/// The reason of the first failure, up to the step that takes `go`.
fn first_reason(source: &str) -> String {
    let mut reason = None;
    let mut hear = |record: &Record<'_>| {
        reason = reason.take().or_else(|| record.reason().filter(|_| record.outcome.is_failure()))
    };
    let mut machine = Machine::start(table(source), &mut hear);
    machine.feed(0, r#"{"event": "go"}"#, &mut hear);
    reason.unwrap_or_default()
}

#[test]
fn a_step_that_would_take_all_the_memory_or_time_is_a_fault() {
    let doubling = numbered(16, |n| format!("let a{} = a{n} + a{n}\n", n + 1));
    for (rest, cause) in [
        ("state a { on go -> b }; state b { always -> b { t = t + t } }".into(), "32 MiB"),
        (
            "op o(x: text)\nvar n = 0\nstate a { on go -> b }; state b { always -> b { do o(t); n = n + 1 } }".into(),
            "one step's work",
        ),
        ("var u = \"\"\nstate a { on go -> b }; state b { always -> b { u = t + \"x\" } }".into(), "one step's work"),
        (format!("let a0 = len(t)\n{doubling}on go if a16 > 0 {{ }}"), "one step's work"),
        (
            numbered(20, |n| format!("var v{n} = \"\"\nentry {{ v{n} = t }}\n")),
            "together would pass the limit of 256 MiB",
        ),
    ] {
        let reason = first_reason(&with_a_long_text(&rest));
        assert!(reason.contains(cause), "{rest:.100}: {reason}");
    }
}

#[test]
fn constants_and_patterns_have_limits_together() {
    let texts = numbered(23, |n| format!("param t{} = t{n} + t{n}\n", n + 1));
    let sources = [
        format!("param t0 = \"ab\"\n{texts}{}", numbered(300, |n| format!("var v{n} = t23\n"))),
        numbered(3_000, |n| format!("pub let m{n} = matches(\"\", \"\\w{{100}}{n}\")\n")),
    ];
    for source in sources {
        assert_eq!(codes(&compiled(&format!("machine m\n{source}"), &[]).diagnostics), ["limit"], "{source:.60}");
    }
}

#[test]
fn the_backlog_is_limited_in_number_and_in_bytes() {
    let table = table("machine m\nevent go(t: text)\nstate a { defer go }");
    for (text, room) in [(String::new(), 100_000), ("x".repeat(1 << 20), 256)] {
        let (mut faults, args) = (0, [Value::from(text)]);
        let mut hear = |record: &Record<'_>| faults += usize::from(record.outcome.is_failure());
        let mut machine = Machine::start(table.clone(), &mut hear);
        (0..=room).for_each(|_| machine.send(0, table.event_named("go").unwrap(), &args, &mut hear));
        assert_eq!((machine.backlog(), faults), (room, 1));
    }
}

#[test]
fn an_input_past_a_limit_is_invalid_and_the_next_is_taken() {
    let source = "machine m\nevent go(xs: list<int> = [])\non go { }";
    let long = format!("{{\"event\": \"go\", \"xs\": [{}1]}}", "1,".repeat(1 << 21));
    let deep = format!("{{\"event\": \"go\", \"xs\": {}", "[".repeat(100_000));
    let taken = records(&table(source), &[long, deep]);
    assert!(
        taken[1]["reason"].as_str().unwrap().contains("limit of 2097152 items") && taken[2]["outcome"] == "invalid"
    );

    let typed = format!("send go([{}1])\nsend go", "1,".repeat(1 << 19));
    let taken = Folder::with(&[("m.afsm", source)]).afsmc("run m.afsm --format json", &typed).json();
    assert!(taken[1]["reason"].as_str().unwrap().contains("limit of 1 MiB") && taken[2]["outcome"] == "handled");
}

#[test]
fn a_test_whose_timers_would_fire_for_weeks_is_stopped() {
    let source = "machine m\nstate a { after 1us -> a }\ntest \"long\" { wait 1000h }";
    assert_eq!(codes(&compiled(source, &[]).program.unwrap().test().results[0].failures), ["limit"]);
}

#[test]
fn an_op_is_seen_however_many_came_before_it() {
    let source = with_a_long_text(
        "op o(x: text), late\non go { do o(t); do o(t); do o(t); do o(t); do o(t); do late }
         test \"seen\" { send go; expect do late }",
    );
    assert_eq!(compiled(&source, &[]).program.unwrap().test().results[0].failures, []);
}

#[test]
fn what_refers_to_itself_or_never_ends_is_refused() {
    let folder =
        Folder::with(&[("a.afsm", "use \"b.afsm\"\nevent go"), ("b.afsm", "use \"./a.afsm\"\nuse \"b.afsm\"")]);
    for (source, status, told) in [
        ("use \"a.afsm\"\non go { }", 0, ""),
        ("use \"m.afsm\"", 1, "is a machine"),
        ("pub let a = b\nlet b = a", 1, "in terms of itself"),
        ("use \"/dev/stdin\"", 1, "cannot read"),
    ] {
        folder.write("m.afsm", format!("machine m\n{source}"));
        let output = folder.afsmc("check m.afsm", "");
        assert!(output.status == status && output.out.contains(told), "{source}: {output:?}");
    }
}
