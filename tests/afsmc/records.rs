//! What only records of a run, proofs and limits show of records, functions and components.

use crate::support::{checked, codes, column, compiled, drawn, read, records, table};
use afsmc_runtime::listing::table_text;
use afsmc_runtime::{Machine, Record, Serde, Table};
use serde_json::json;

#[test]
fn a_record_is_an_object_in_json() {
    let lines = [
        r#"{"event":"paid","link":null,"x":1,"order":{"id":"A","more":{},"items":[{"name":"n","cents":5,"gift":null}]}}"#,
        r#"{"event":"paid","order":{"id":"A","items":[{"name":"n","cents":5,"sku":1}]}}"#,
        r#"{"event":"paid","order":{"id":"A","first":{"name":"n","cents":5000}}}"#,
        r#"{"event":"paid","order":{"items":[]}}"#,
        r#"{"event":"paid","order":{"id":null}}"#,
        r#"{"event":"wrap","x":1}"#,
    ];
    let run = records(&table(&read("tests/machines/records.afsm")), &lines);
    let order = json!({"id": "A", "items": [{"name": "n", "cents": 5, "gift": false}], "first": {"name": "bell", "cents": 900, "gift": false}});
    assert_eq!((&run[1]["values"]["order"], &run[1]["ops"][0]["args"]["order"]), (&order, &order));
    let reasons = json!([
        "line 2: `paid.order` has a field `items` that has an item that is no `Item`, which has no field `sku`; it has `name`, `cents`, `gift`. To ignore others, end its fields with `..`",
        "line 3: `paid.order` has a field `first` that has a field `cents` that must be a whole number in 0..=1000, not 5000",
        "line 4: `paid.order` is missing its field `id`",
        "line 5: `paid.order` has a field `id` that must be a text in quotes, not null",
        "line 6: `wrap` has no field `x`; it has none. To ignore others, end its fields with `..`",
    ]);
    assert_eq!(column(&run[2..], "reason"), reasons);
}

#[test]
fn a_struct_goes_in_and_comes_out() {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    struct Order {
        id: String,
    }
    let (order, listener) = (Order { id: "A".into() }, &mut |_: &Record<'_>| {});
    let mut machine = Machine::start(table(&read("tests/machines/records.afsm")), listener);
    machine.send_named(1, "paid", &[&Serde(&order)], listener);
    assert_eq!(machine.get("order"), Ok(Serde(order)));
}

#[test]
fn the_table_has_them_written_out() {
    for name in ["records", "components"] {
        let table = table(&read(format!("tests/machines/{name}.afsm")));
        assert_eq!(table_text(&Table::from_built(table.to_built().unwrap().as_bytes()).unwrap()), table_text(&table));
        insta::assert_snapshot!(name, table_text(&table));
    }
}

#[test]
fn an_instance_has_its_full_names_in_records() {
    let run = records(&table(&read("tests/machines/components.afsm")), &[r#"{"wait":"100ms"}"#]);
    assert_eq!(run[1]["states"], json!(["pump[0].lost", "pump[1].ok", "pump[2].ok", "line.first.waiting"]));
    assert_eq!(run[1]["values"], json!({"pump[0].misses": 1, "pump[1].misses": 0, "pump[2].misses": 0}));
}

const SHOP: &str = "machine m
    record Item { cents: 0..=100, gift: bool = false, name: text = \"\" }
    event put(item: Item), load(items: list<Item>), say(line: text), measure(x: float)
    var cart: list<Item> = []; var best = Item(0); var n = 0; var word = \"\"; var size = 0.0
    let total(items: list<Item>) = sum(item in items: item.cents)";

#[test]
fn the_prover_sees_into_records_and_functions() {
    for (code, claim, holds) in [
        ("on put if put.item.cents < 50 { best = put.item }", "best.cents < 50", true),
        ("on put if put.item.cents <= 50 { best = put.item }", "best.cents < 50", false),
        (
            "on put { best.gift = put.item.cents > 9; best.cents = put.item.cents }",
            "best.gift == (best.cents > 9)",
            true,
        ),
        ("on put { best = put.item }", "best != Item(7, true, \"x\")", false),
        ("on load if total(load.items) < 150 { n = total(load.items) }", "n >= 0 and n < 150", true),
        ("on load { n = total(load.items) }", "n < 150", false),
        ("on load { n = count(item in load.items: item.gift) - len(load.items) }", "n <= 0", true),
        ("on load if all(item in load.items: item.gift) { n = len(load.items) }", "n < 2", false),
        ("on load if any(item in load.items: item.cents > 100) { n = 1 }", "n == 0", true),
        ("on put { cart = cart + [put.item] }", "not any(item in cart: item.gift)", false),
        (
            "on load if len(load.items) > 1 { cart = load.items; cart[1].cents = 7; n = cart[1].cents }",
            "n in [0, 7]",
            true,
        ),
        (
            "on say if matches(say.line, \"a(\\d+)\") { word = find(say.line, \"a(\\d+)\"); n = 1 }",
            "n == 1 implies word != \"\"",
            true,
        ),
        ("on say { n = to_int(find(say.line, \"(\\d+) euros\"), 0) }", "n < 500", false),
        ("on say { word = lower(trim(say.line)) }", "word != \"yes\"", false),
        ("on measure if measure.x >= 0 and measure.x <= 16 { size = sqrt(measure.x) }", "size <= 4", true),
        ("on measure if measure.x >= 0 { size = sqrt(measure.x) }", "size <= 4", false),
        ("on measure if measure.x >= 0 and measure.x < 3 { n = floor(measure.x) }", "n != 2", false),
    ] {
        let found = checked(&format!("{SHOP}\n{code}\ninvariant claim: {claim}"), &[]);
        let errors: Vec<_> =
            found.diagnostics.iter().filter(|finding| finding.is_error()).map(|finding| finding.code.name()).collect();
        assert_eq!(errors, ["invariant-violated"][usize::from(holds)..], "{code}\n{}", drawn(&found));
    }
}

#[test]
fn the_prover_finds_their_faults() {
    for code in [
        "on put { best.cents = put.item.cents + 1 }",
        "on put { best = Item(put.item.cents - 1) }",
        "on put { cart[0].gift = true }",
        "on load { n = sum(item in load.items: 100 / item.cents) }",
        "on measure { size = sqrt(measure.x) }",
        "let half(x: 0..=9) = x / 2\non put { n = half(put.item.cents) }",
        "component C() { state s }\nparallel p { state c[i in 0..1] = C() }\non put if in c[put.item.cents].s { }",
    ] {
        let found = checked(&format!("{SHOP}\n{code}"), &[]);
        assert!(codes(&found.diagnostics).contains(&"out-of-range"), "{code}\n{}", drawn(&found));
    }
}

#[test]
fn code_that_is_alive_in_one_instance_is_not_dead() {
    let source = |ids: &str| {
        format!("machine m\nevent go\ncomponent C(id: int) {{ state a {{ on go if id == 2 -> b }}; state b {{ on go -> a }} }}
                 on go {{ }}\nallow dead-end \"\"\nparallel p {{ state c[i in {ids}] = C(i) }}")
    };
    let count = |ids| {
        codes(&checked(&source(ids), &[]).diagnostics).iter().filter(|&&code| code == "unreachable-state").count()
    };
    assert_eq!([count("0..3"), count("0..2")], [0, 1]);
}

#[test]
fn what_would_never_end_is_refused() {
    let doubling = |line: fn(usize) -> String| (1..60).map(line).collect::<String>();
    for (source, code) in [
        ("component A() { state b = B() }\ncomponent B() { state a = A() }\nstate a = A()".into(), "type-mismatch"),
        ("component A(n: int) { }\nstate a = A(b.n)\nstate b = A(a.n)".into(), "type-mismatch"),
        ("record R { n: int = r.n }\nparam r = R(1)".into(), "type-mismatch"),
        (
            "event e(x: int)\nlet f(n: int) = got e and e.x > n\ninvariant i: got e implies f(e.x)".into(),
            "type-mismatch",
        ),
        ("component A() { }\nstate a[i in 0..9223372036854775807] = A()".into(), "limit"),
        ("let n = sum(i in 0..9999: sum(j in 0..9999: i * j))".into(), "limit"),
        (
            format!(
                "let f0(x: int) = x\n{}",
                doubling(|n| format!("let f{n}(x: int) = f{0}(x) + f{0}(x + 1)\n", n - 1))
            ),
            "limit",
        ),
        (
            format!("record R0 {{ a: int }}\n{}", doubling(|n| format!("record R{n} {{ a: R{0}, b: R{0} }}\n", n - 1))),
            "limit",
        ),
        (
            format!(
                "component C0() {{ }}\nstate s = C59()\n{}",
                doubling(|n| format!("component C{n}() {{ state a = C{0}(); state b = C{0}() }}\n", n - 1))
            ),
            "limit",
        ),
    ] {
        let found = compiled(&format!("machine m\n{source}"), &[]);
        assert_eq!(codes(&found.diagnostics), [code], "{source}\n{}", drawn(&found));
    }
}

#[test]
fn a_used_file_brings_records_functions_and_components() {
    let parts = "record P { x: int }\nlet far(p: P) = p.x > 9\ncomponent C(p: P) { pub let is_far = far(p) }";
    let machine = "machine m\nuse \"parts.afsm\"\nstate c = C(P(10))\ntest \"t\" { expect c.is_far and not far(P(1)) }";
    let output = crate::support::Folder::with(&[("parts.afsm", parts), ("m.afsm", machine)]).afsmc("test m.afsm", "");
    assert_eq!(output.status, 0, "{}{}", output.out, output.err);
}
