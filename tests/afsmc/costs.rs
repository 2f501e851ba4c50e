//! What work costs, counted and never timed: allocations, and instructions under Valgrind.

use crate::support::{Folder, read};
use afsmc_host::{Definition, Models, Session};
use std::process::Command;

#[test]
fn an_event_through_the_library_allocates_nothing() {
    let definition = Definition::compile(&read("bench/machines/nested.afsm"), &[]).unwrap();
    let mut session = Session::start(&definition, Models::default()).unwrap();
    let mut send = |count| (0..count).for_each(|size| _ = session.send("tick", &[&size]).unwrap());
    send(2);
    assert_eq!(allocation_counter::measure(|| send(100)).count_total, 0);
    assert_eq!(session.get::<u32>("total").unwrap(), 2_501);
}

/// A machine with about `size` states: a third in a ring, a third in deep nests, and a third in regions.
fn large_machine(size: usize) -> String {
    let (ring, nests, regions) = (size / 3, size / 3 / 50, size / 3 / 4);
    let mut source = String::from("machine m\nevent go\n");
    source.extend(
        (0..ring).map(|n| format!("event e{n}\nstate s{n} {{ on e{n} -> s{}; on go -> n0_49 }}\n", (n + 1) % ring)),
    );
    for nest in 0..nests {
        source.extend((0..50).map(|depth| format!("state n{nest}_{depth} {{\n")));
        let next = if nest + 1 < nests { format!("n{}_49", nest + 1) } else { "wide".into() };
        source += &format!("on go -> {next}\n{}\n", "}".repeat(50));
    }
    source += "parallel wide {\non done -> wide\n";
    source.extend((0..regions).map(|n| {
        format!("state r{n} {{ state a{n} {{ on go -> b{n} }}; state b{n} {{ on go -> c{n} }}; final c{n} }}\n")
    }));
    source + "}\ntest \"round\" { repeat 200 { send go } }\n"
}

fn instructions(folder: &Folder, arguments: &str) -> f64 {
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts", env!("CARGO_BIN_EXE_afsmc")]);
    let output =
        valgrind.args(arguments.split(' ')).current_dir(folder.0.path()).output().expect("valgrind is missing");
    assert!(output.status.success(), "{arguments}: {output:?}");
    let counts = read(folder.0.path().join("counts"));
    counts.lines().find_map(|line| line.strip_prefix("summary: ")?.parse().ok()).unwrap()
}

#[test]
#[ignore = "needs Valgrind"]
fn four_times_the_states_take_four_times_the_instructions() {
    let [small, large] = [2_500, 10_000].map(|size| Folder::with(&[("m.afsm", &large_machine(size))]));
    for arguments in ["build m.afsm -o m.table", "test m.afsm", "graph m.afsm --format table"] {
        let growth = instructions(&large, arguments) / instructions(&small, arguments);
        assert!((3.0..4.5).contains(&growth), "`{arguments}` takes {growth:.2} times as many");
    }
}
