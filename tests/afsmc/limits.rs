//! Input past a limit is refused with a `limit` finding, and large input below it simply works.

use crate::support::{Folder, checked, codes};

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
