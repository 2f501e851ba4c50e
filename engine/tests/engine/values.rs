//! Labels, numbers and pieces of text. The examples are model-written and model-labelled.

use afsmc_engine::{Answer, Choice, Example, Question, Reply, Value};

use crate::intents::{BANK, Fitted, bank};
use crate::tiny::strings;

fn finder(reply: Reply, examples: &[(&str, Option<Value>)]) -> impl Fn(&str) -> (Option<Value>, bool) + use<> {
    let example =
        |(text, value): &(&str, Option<Value>)| Example { args: strings(&[text]), choice: None, value: value.clone() };
    let fitted = Fitted::new(&Question { reply, examples: examples.iter().map(example).collect(), ..bank() });
    move |text| match fitted.ask(&[text]) {
        Answer::Value { value, confidence, .. } => (value, confidence >= 0.8),
        other => panic!("{other:?}"),
    }
}

#[test]
fn without_examples_a_number_that_stands_alone_is_found() {
    let shelf = finder(Reply::Int(1, 200), &[]);
    for text in [
        "go to shelf 12",
        "shelf twelve, not this one",
        "Hi, rack 12 at 10:30\nThanks,\nAnn\n555 0100",
        "12! I said 12",
    ] {
        assert_eq!(shelf(text), (Some(Value::Int(12)), true), "{text}");
    }
    assert_eq!(["go home", "shelf 500", "shelf 2.5", ""].map(&shelf), [const { (None, false) }; 4]);
    assert_eq!(["shelf 3 or 4", "shelf 500, bay 3"].map(&shelf), [const { (Some(Value::Int(3)), false) }; 2]);
}

#[test]
fn examples_teach_which_number_is_meant() {
    let amount = |value| Some(Value::Float(value));
    let find = finder(
        Reply::Float(f64::MIN, f64::MAX),
        &[
            ("send 40 dollars in 3 days", amount(40.0)),
            ("pay $12.50 to Ann", amount(12.5)),
            ("in 2 weeks, move 300 euros", amount(300.0)),
            ("I was charged £8 on the 4th", amount(8.0)),
            ("transfer 75 pounds", amount(75.0)),
            ("a fee of 5 dollars, 2 times", amount(5.0)),
            ("it took 6 days", None),
            ("I have 2 cards", None),
            ("call me in 10 minutes", None),
            ("hello", None),
        ],
    );
    assert_eq!(find("within 5 days, wire 1,250 dollars"), (amount(1250.0), true));
    assert_eq!(["I waited 9 days", "no money at all"].map(|text| find(text).0), [None, None]);
}

#[test]
fn a_piece_of_the_text_is_given_exactly_as_written() {
    let code = |piece: &str| Some(Value::Span(piece.into()));
    let find = finder(
        Reply::Span,
        &[
            ("where is order AB-1234?", code("AB-1234")),
            ("Order XK-77 is late", code("XK-77")),
            ("cancel QZ-9051 please", code("QZ-9051")),
            ("my order number is TR-402", code("TR-402")),
            ("LM-18 has not come", code("LM-18")),
            ("I paid for order PD-630 twice", code("PD-630")),
            ("where is my order?", None),
            ("I ordered 2 lamps", None),
            ("cancel it please", None),
            ("a label that is not there", code("ZZ-1")),
        ],
    );
    assert_eq!(find("Héllo… is order Wv-5520 on its way?").0, code("Wv-5520"));
    assert_eq!(["is my order on its way?", ""].map(|text| find(text).0), [None, None]);
    assert_eq!(finder(Reply::Span, &[])("It is for Ann Lee, thanks"), (code("Ann Lee"), false));
}

#[test]
fn all_of_a_messages_requests_are_listed_though_each_example_has_one() {
    let labels =
        || Reply::Labels(BANK.map(|(name, meaning, _)| Choice { name: name.into(), meaning: meaning.into() }).into());
    let list = |places: &[usize]| Some(Value::Labels(places.into()));
    let examples: Vec<_> = (0..3).flat_map(|label| BANK[label].2.map(|text| (text, list(&[label])))).collect();
    let find = finder(labels(), &examples);
    assert_eq!(find("Hi, I need a new PIN and my card was stolen. Thanks"), (list(&[0, 2]), true));
    assert_eq!(
        ["I don't want a refund, just change my PIN", "nice weather today"].map(|text| find(text).0),
        [list(&[2]), list(&[])]
    );
    assert_eq!(finder(labels(), &[])("I lost my card").0, list(&[0]));
}
