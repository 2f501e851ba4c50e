//! Choices by an encoder, on messages as people write them. The examples are model-written and model-labelled.

use afsmc_engine::{
    Answer, Asked, DEFAULT_ENCODERS, Engine, EngineError, Example, LoadOptions, PreparedProbe, Question, Reading,
    Served,
};

use crate::questions::question;
use crate::tiny::{Tiny, strings};

pub(crate) const BANK: [(&str, &str, [&str; 6]); 3] = [
    (
        "lost",
        "a lost card",
        [
            "I lost my card",
            "My card was stolen",
            "I can't find my card",
            "Someone took my wallet",
            "my card is missing",
            "I left my card in a taxi",
        ],
    ),
    (
        "refund",
        "money back",
        [
            "I want a refund",
            "Give me my money back",
            "Please refund this purchase",
            "How do I get reimbursed?",
            "can I get a refund for it",
            "I need my payment returned",
        ],
    ),
    (
        "pin",
        "changing the PIN",
        [
            "I want to change my PIN",
            "How do I set a new PIN?",
            "Reset my PIN please",
            "I need a different PIN",
            "can I pick my own pin number",
            "Where do I update my PIN?",
        ],
    ),
];

fn taught<const N: usize>(choices: &[(&str, &str, [&str; N])]) -> Question {
    let mut question =
        question("What is it about?", &Vec::from_iter(choices.iter().map(|&(name, meaning, _)| (name, meaning))));
    for (choice, (.., texts)) in choices.iter().enumerate() {
        question.examples.extend(texts.map(|text| Example {
            args: strings(&[text]),
            choice: Some(choice),
            value: None,
        }));
    }
    question
}

pub(crate) fn bank() -> Question {
    taught(&BANK)
}

/// A question on the small encoder. Its language model does not exist, so it fails if that is asked for.
pub(crate) struct Fitted(Engine, PreparedProbe);

impl Fitted {
    pub(crate) fn new(question: &Question) -> Self {
        Self::with("nobody/nothing", question)
    }

    fn with(model: &str, question: &Question) -> Self {
        // A cache of its own, so that no fit of an earlier build stands in for this one's.
        let folder = tempfile::tempdir().unwrap();
        let cache = Some(folder.path().into());
        let options = LoadOptions { encoders: Some(strings(&DEFAULT_ENCODERS[..1])), cache, ..LoadOptions::default() };
        options
            .hub
            .locate(
                DEFAULT_ENCODERS[0],
                &afsmc_http::ModelKind { check: |_| Ok(()), lacks_template: |_| false },
                &mut |_| {},
            )
            .unwrap();
        let offline = LoadOptions { hub: afsmc_engine::Hub { offline: true, ..options.hub.clone() }, ..options };
        let engine = Engine::open(model, &offline).unwrap();
        let probe = engine.prepare(question, &mut |_, _| {}).unwrap();
        Self(engine, probe)
    }

    pub(crate) fn ask(&self, args: &[&str]) -> Answer {
        match self.0.ask(Asked { probe: &self.1, args: &strings(args), seed: 0 }, None).unwrap() {
            Served::Answer { answer, .. } => answer,
            other => panic!("{other:?}"),
        }
    }

    /// The choice that an arm with this threshold would take.
    fn accepted(&self, text: &str, threshold: f64) -> Option<usize> {
        let Answer::Choice { index, confidence, unlike, .. } = self.ask(&[text]) else { panic!("no choice") };
        (confidence >= threshold && !unlike).then_some(index)
    }
}

#[test]
fn greetings_signatures_and_threads_change_nothing() {
    let bank = Fitted::new(&bank());
    let plain = bank.ask(&["my card has gone missing"]);
    assert!(matches!(
        plain,
        Answer::Choice { index: 0, confidence: 0.8.., unlike: false, reading: Reading::Encoder, .. }
    ));
    for text in [
        "Hello, my card has gone missing Thanks, Alex",
        "Dear team,\n\nmy card has gone missing\n\nBest regards,\nAlex Ray\nHead of Refunds",
        "my card has gone missing\n\nOn Monday, Alex wrote:\n> I want a refund\n> Give me my money back",
    ] {
        assert_eq!(bank.ask(&[text]), plain, "{text}");
    }
    assert_eq!(bank.accepted("Thanks!\n\nOn Monday, Alex wrote:\n> I want a refund", 0.5), None);
}

#[test]
fn a_request_is_found_anywhere_in_a_long_message_and_a_longer_one_is_refused() {
    let bank = Fitted::new(&bank());
    let diary: String = (0..40).map(|day| format!("On day {day} we walked along the coast. ")).collect();
    assert_eq!(bank.accepted(&format!("{diary} I would like a refund."), 0.8), Some(1));
    assert_eq!(bank.accepted(&diary, 0.5), None);
    let too_long = bank.0.ask(Asked { probe: &bank.1, args: &[diary.repeat(30)], seed: 0 }, None);
    assert!(matches!(too_long, Err(EngineError::TooLong { limit: 8192, .. })));
}

#[test]
fn two_requests_or_a_refused_one_do_not_pass_as_one() {
    let bank = Fitted::new(&bank());
    for text in [
        "I lost my card and I want a refund",
        "Change my PIN. Also, my card was stolen.",
        "I don't want a refund",
        "do not reset my PIN",
    ] {
        assert_eq!(bank.accepted(text, 0.5), None, "{text}");
    }
    assert_eq!(bank.accepted("I don't want a refund, I want to change my PIN", 0.8), Some(2));
    assert_eq!(bank.accepted("I lost my card. I don't know where my card is.", 0.8), Some(0));
    assert_eq!(bank.accepted("Integrate x squared from zero to pi", 0.0), None);
}

#[test]
fn thanks_can_be_a_choice() {
    let thanks = [
        "Thank you",
        "thanks a lot",
        "Many thanks!",
        "thanks for your help",
        "Thank you so much",
        "you did well, thanks",
    ];
    let bank = Fitted::new(&taught(&[BANK[0], BANK[1], ("thanks", "gratitude", thanks)]));
    assert_eq!(
        ["that was quick, thank you", "I want my money back. Thanks!"].map(|text| bank.accepted(text, 0.6)),
        [Some(2), Some(1)]
    );
}

#[test]
fn questions_that_share_passes_get_the_answers_that_they_would_alone() {
    let bank = Fitted::new(&bank());
    let texts =
        ["I lost it", "", "no refund, a new PIN please", &"pin ".repeat(9000), "I lost it", "Hi, refund it. Bye"]
            .map(|text| [text.to_owned()]);
    let all: Vec<_> = texts.iter().map(|args| Asked { probe: &bank.1, args, seed: 0 }).collect();
    let alone = Vec::from_iter(all.iter().map(|&asked| bank.0.ask(asked, None).ok()));
    assert_eq!(Vec::from_iter(bank.0.ask_all(&all).into_iter().map(Result::ok)), alone);
    assert_eq!(Vec::from_iter(bank.0.ask_all(&all[..3]).into_iter().map(Result::ok)), alone[..3]);
    assert_eq!(alone.iter().flatten().count(), 5);
}

#[test]
fn whether_two_arguments_go_together_carries_over_to_other_subjects() {
    let pairs = [
        ("Where is the key?", "The key is in the shed."),
        ("Who won the race?", "Ann won the race."),
        ("When does it rain?", "It rains in May."),
        ("What do cats eat?", "Cats eat fish."),
        ("How far is Rome?", "Rome is a mile away."),
    ];
    let mut question =
        Question { params: strings(&["question", "passage"]), ..question("?", &[("yes", ""), ("no", "")]) };
    for (place, (asked, answer)) in pairs.into_iter().enumerate() {
        question.examples.push(Example { args: strings(&[asked, answer]), choice: Some(0), value: None });
        question.examples.push(Example {
            args: strings(&[asked, pairs[(place + 1) % 5].1]),
            choice: Some(1),
            value: None,
        });
    }
    let fitted = Fitted::new(&question);
    let winner = |passage| crate::tiny::choice(fitted.ask(&["What does the oven cost?", passage])).0;
    assert_eq!(["We met on Monday. The oven costs 90 euros.", "We met on Monday. Cats eat fish."].map(winner), [0, 1]);
}

/// Both orders have the same words, so the encoder is at a loss.
#[test]
fn the_language_model_joins_in_where_the_encoder_does_poorly() {
    let mut question = question("What comes first?", &[("beast", ""), ("number", "")]);
    for (beast, number) in ["dog", "cat", "cow", "pig"].into_iter().zip(["two", "six", "ten", "one"]) {
        for (choice, text) in [format!("{beast} {number}"), format!("{number} {beast}")].into_iter().enumerate() {
            question.examples.push(Example { args: vec![text], choice: Some(choice), value: None });
        }
    }
    let tiny = Tiny::new();
    let answer = Fitted::with(tiny.folder().to_str().unwrap(), &question).ask(&["Hello, dog two"]);
    assert!(matches!(answer, Answer::Choice { reading: Reading::Deep, .. }), "{answer:?}");
}

#[test]
fn what_is_written_around_a_request_is_no_second_one_unless_a_choice_is_for_that() {
    let bank = Fitted::new(&bank());
    for text in [
        "My name is Ann Ray and my account number is 55512345. my card has gone missing",
        "I have called three times and nobody picks up. my card has gone missing. Worst bank ever.",
    ] {
        assert_eq!(bank.accepted(text, 0.8), Some(0), "{text}");
    }
    let rude = ["your staff were rude", "a disgrace", "awful experience", "useless service", "I am furious", "so bad"];
    let desk = Fitted::new(&taught(&[BANK[0], BANK[1], ("complaint", "a complaint", rude)]));
    assert_eq!(desk.accepted("What terrible service.", 0.7), Some(2));
}

#[test]
fn a_command_is_refused_in_many_ways_and_a_stop_with_a_reason_is_not() {
    let robot = Fitted::new(&taught(&[
        ("skip", "skip the waypoint", ["skip it", "skip this waypoint", "leave this one out", "drop this task"]),
        ("charge", "go to the charger", ["go charge", "recharge now", "go to the dock", "top up your battery"]),
        ("stop", "stop moving", ["stop", "halt", "freeze", "stop right there"]),
    ]));
    assert_eq!(robot.accepted("skip this one", 0.8), Some(0));
    for start in ["I told you not to", "you can't", "it's not safe to", "make sure you don't", "nobody asked you to"] {
        assert_eq!(robot.accepted(&format!("{start} skip this one"), 0.5), None, "{start}");
    }
    for text in ["stop it's not safe", "stop, no!", "I can't see you, stop"] {
        assert_eq!(robot.accepted(text, 0.5), Some(2), "{text}");
    }
}
