//! Questions with examples.

use std::fs;
use std::ops::ControlFlow;

use afsmc_engine::{
    Answer, Device, EngineError, Example, LoadOptions, Model, Prepared, Progress, Question, Reading, Reply,
};

use crate::conversation::chatty;
use crate::questions::{ask, question};
use crate::tiny::{CONTEXT, Tiny, choice, on, smol, strings};

fn taught(choices: &[(&str, &str)], examples: &[(&str, Option<usize>)]) -> Question {
    let examples =
        examples.iter().map(|&(text, choice)| Example { args: strings(&[text]), choice, value: None }).collect();
    Question { examples, ..question("What is it about?", choices) }
}

/// `count` examples a choice, each of which holds its choice's keyword.
pub(crate) fn keywords(count: usize) -> Question {
    let mut question = question("?", &[("fruit", "apple"), ("tool", "hammer"), ("beast", "zebra")]);
    for (choice, keyword) in ["apple", "hammer", "zebra"].into_iter().enumerate() {
        let example =
            |number| Example { args: vec![format!("{keyword} {}", number * 37)], choice: Some(choice), value: None };
        question.examples.extend((0..count).map(example));
    }
    question
}

/// The winner, whether the text was unlike the examples, and the reading.
fn verdict(model: &Model, prepared: &Prepared, args: &[&str]) -> (usize, bool, Reading) {
    match model.ask(prepared, &strings(args), 0).unwrap() {
        Answer::Choice { index, unlike, reading, .. } => (index, unlike, reading),
        other => panic!("{other:?}"),
    }
}

fn tiny() -> (Model, Tiny) {
    let tiny = Tiny::new();
    (tiny.load(&tiny.options()).unwrap(), tiny)
}

#[test]
fn it_stops_early_only_where_many_examples_show_that_to_be_safe() {
    let (model, _files) = tiny();
    let [few, many] = [3, 30].map(|count| model.prepare(&keywords(count)).unwrap());
    assert_eq!(verdict(&model, &few, &["hammer 37"]), (1, false, Reading::Deep));
    assert_eq!(verdict(&model, &many, &["hammer 37"]), (1, false, Reading::Embedding));
    assert_eq!(verdict(&model, &many, &["no hammer 37"]).2, Reading::Deep);
    assert!(matches!(verdict(&model, &many, &["Quick, justify!"]), (_, true, Reading::Deep)));

    let first = ask(&model, &many, "not a zebra");
    ask(&model, &many, "\"apple\" 1");
    let too_long = model.ask(&many, &["hammer ".repeat(CONTEXT)], 0);
    assert!(matches!(too_long, Err(EngineError::TooLong { .. })));
    assert_eq!(ask(&model, &many, "not a zebra"), first);
    assert!(ask(&model, &many, "").1.iter().all(|share| share.is_finite()));
}

#[test]
fn a_conversation_makes_no_text_unlike_the_examples() {
    let files = chatty();
    let model = files.load(&files.options()).unwrap();
    let (prepared, mut talk) = (model.prepare(&keywords(3)).unwrap(), model.conversation(0).unwrap());
    let _ = talk.say(&"Quick, justify! ".repeat(4), false, &mut |_, _| ControlFlow::Continue(())).unwrap();
    for (text, is_unlike) in [("hammer 37", false), ("apple 0", false), ("zebra 74", false), ("Quick, justify!", true)]
    {
        let answer = model.ask_in(&mut talk, &prepared, &strings(&[text]), 0).unwrap();
        assert!(matches!(answer, Answer::Choice { unlike, .. } if unlike == is_unlike), "{text}: {answer:?}");
    }
}

#[test]
fn the_order_of_choices_and_examples_changes_no_answer_or_draw() {
    let forwards = Question { sample: true, temperature: 8.0, ..keywords(4) };
    let mut backwards = forwards.clone();
    let Reply::Choices(choices) = &mut backwards.reply else { unreachable!() };
    choices.reverse();
    backwards.examples.reverse();
    backwards.examples.iter_mut().for_each(|example| example.choice = example.choice.map(|choice| 2 - choice));
    // Each has a cache of its own, so each is really fitted.
    let draws = |question| {
        let (model, _files) = tiny();
        let prepared = model.prepare(question).unwrap();
        (0..20).map(|seed| choice(model.ask(&prepared, &strings(&["zebra 5"]), seed).unwrap())).collect::<Vec<_>>()
    };
    let (one, other) = (draws(&forwards), draws(&backwards));
    let mirrored = other.into_iter().map(|(index, shares)| (2 - index, shares.into_iter().rev().collect::<Vec<_>>()));
    assert_eq!(one, mirrored.collect::<Vec<_>>());
    assert!(one[0].1[2] < 0.6 && one.iter().any(|draw| draw.0 != one[0].0), "the temperature spreads the draws");
}

#[test]
fn a_fit_is_kept_until_what_it_rests_on_changes_or_it_is_damaged() {
    let (model, tiny) = tiny();
    let fits = |model: &Model, question: &Question| {
        let mut has_fitted = false;
        let hear = |progress| has_fitted |= matches!(progress, Progress::Fitting { .. });
        let prepared = model.prepare_with_progress(question, hear).unwrap();
        (has_fitted, ask(model, &prepared, "no apple"))
    };
    let question = keywords(3);
    let (has_fitted, answer) = fits(&model, &question);
    assert!(has_fitted);
    assert_eq!(fits(&model, &question), (false, answer.clone()));

    let files = fs::read_dir(tiny.options().cache.unwrap().join("probes")).unwrap().map(|entry| entry.unwrap().path());
    let path = files.into_iter().find(|path| path.extension().unwrap() == "fit").unwrap();
    let mut flipped = fs::read(&path).unwrap();
    flipped[5000] ^= 1;
    for damaged in [&flipped[..], &flipped[..100], &[]] {
        fs::write(&path, damaged).unwrap();
        assert_eq!(fits(&model, &question), (true, answer.clone()));
    }

    let mut relabelled = question.clone();
    relabelled.examples[8].choice = None;
    assert!(fits(&model, &relabelled).0 && fits(&model, &Question { ask: "!".into(), ..question.clone() }).0);
    assert!(!fits(&model, &Question { temperature: 2.0, ..question.clone() }).0);
    tiny.set("config.json", "rope_theta", 500.into());
    assert!(fits(&tiny.load(&tiny.options()).unwrap(), &question).0);
}

#[test]
fn null_examples_teach_none_of_these() {
    let (model, _files) = tiny();
    let mut question = keywords(10);
    question.examples.extend((0..10).map(|number| Example {
        args: vec![format!("apple juice {number}")],
        choice: None,
        value: None,
    }));
    let prepared = model.prepare(&question).unwrap();
    assert!(verdict(&model, &prepared, &["apple juice 3"]).1);
    assert!(ask(&model, &prepared, "apple juice 3").1.iter().sum::<f64>() < 0.5);
    assert!(matches!(verdict(&model, &prepared, &["apple 74"]), (0, false, _)));
}

#[test]
fn arguments_keep_their_places() {
    let (model, _files) = tiny();
    let mut question = Question { params: strings(&["from", "to"]), ..question("?", &[("out", ""), ("back", "")]) };
    for place in ["Rome", "Oslo", "Lima", "Kyiv"] {
        question.examples.push(Example { args: strings(&["home", place]), choice: Some(0), value: None });
        question.examples.push(Example { args: strings(&[place, "home"]), choice: Some(1), value: None });
    }
    let prepared = model.prepare(&question).unwrap();
    assert_eq!([["home", "Bern"], ["Bern", "home"]].map(|args| verdict(&model, &prepared, &args).0), [0, 1]);
}

#[test]
fn more_examples_than_one_fit_holds_are_all_used() {
    let (model, _files) = tiny();
    let mut question = keywords(700);
    question.examples.extend(["xylophone", "xylophones"].map(|text| Example {
        args: strings(&[text]),
        choice: Some(1),
        value: None,
    }));
    let prepared = model.prepare(&question).unwrap();
    assert_eq!(["apple 5", "xylophone", "zebra 5"].map(|text| verdict(&model, &prepared, &[text]).0), [0, 1, 2]);
}

#[test]
fn odd_examples_give_an_answer_or_a_message() {
    let (model, _files) = tiny();
    let choices = [("a", ""), ("b", "")];
    for examples in [&[("", Some(0)), ("", Some(1))][..], &[("x", Some(0))], &[("x", None)]] {
        let (_, shares) = ask(&model, &model.prepare(&taught(&choices, examples)).unwrap(), "");
        assert!(shares.iter().all(|share| (0.0..1.0).contains(share)), "{shares:?}");
    }
    let refusal = |examples: &[_]| model.prepare(&taught(&choices, examples)).err().unwrap().to_string();
    assert!(refusal(&[("x", Some(2))]).contains("does not fit"));
    assert!(refusal(&[(&"y".repeat(CONTEXT), Some(0))]).contains("the example that starts \"yyy"));
}

#[test]
fn two_examples_a_choice_teach_what_the_names_do_not_say() {
    let model = smol("135M", &on(Device::Cpu));
    let examples = [
        ("Will it rain today?", Some(0)),
        ("How hot is it outside?", Some(0)),
        ("Play some jazz", Some(1)),
        ("Put on a song by Queen", Some(1)),
    ];
    let prepared = model.prepare(&taught(&[("one", ""), ("two", "")], &examples)).unwrap();
    let texts = ["Is snow expected?", "What's the forecast?", "I want to hear the Beatles", "Start my rock album"];
    assert_eq!(texts.map(|text| ask(&model, &prepared, text).0), [0, 0, 1, 1]);
}

/// Both orders have the same words and the same pairs of words, so only a layer can tell them apart.
#[test]
fn word_order_is_read_at_the_shallow_depth() {
    let model = smol("135M", &on(Device::Cpu));
    let beasts = ["dog", "cat", "horse", "cow", "sheep", "goat", "pig", "duck", "fox", "wolf"];
    let text = |beast: &str, nth: usize, order: usize| {
        let number = ["two", "three", "four", "five", "six", "seven", "eight", "nine"][nth];
        let [first, second] = if order == 0 { [beast, number] } else { [number, beast] };
        format!("so {first} so {second} so")
    };
    let mut question = question("What comes first?", &[("beast", ""), ("number", "")]);
    for (place, beast) in beasts.into_iter().enumerate() {
        let example = |nth| Example {
            args: vec![text(beast, nth, (place + nth) % 2)],
            choice: Some((place + nth) % 2),
            value: None,
        };
        question.examples.extend((0..8).map(example));
    }
    let prepared = model.prepare(&question).unwrap();
    // Each of these has its twin in the other order among the examples.
    let unseen = beasts.iter().enumerate().map(|(place, beast)| (text(beast, 1, place % 2), place % 2));
    let found: Vec<_> = unseen.map(|(text, order)| (verdict(&model, &prepared, &[&text]), order)).collect();
    assert!(found.iter().all(|((index, ..), order)| index == order), "{found:?}");
    assert!(found.iter().filter(|((.., reading), _)| *reading == Reading::Shallow).count() >= 5, "{found:?}");
    // A pass that stopped early leaves nothing behind for one that goes on.
    let deep =
        || (verdict(&model, &prepared, &["so not dog so two so"]).2, ask(&model, &prepared, "so not dog so two so"));
    let first = deep();
    ask(&model, &prepared, &text("dog", 1, 0));
    assert_eq!((first.0, deep()), (Reading::Deep, first));
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn a_deep_reading_is_one_pass_with_five_dispatches_a_layer() {
    let (cpu, tiny) = tiny();
    cpu.prepare(&keywords(3)).unwrap();
    let gpu = tiny.load(&LoadOptions { device: Device::Gpu, ..tiny.options() }).unwrap();
    let prepared = gpu.prepare(&keywords(3)).unwrap();
    let before = gpu.gpu_work().unwrap();
    assert_eq!(verdict(&gpu, &prepared, &["hammer 37"]), (1, false, Reading::Deep));
    let after = gpu.gpu_work().unwrap();
    assert_eq!([after.passes - before.passes, after.dispatches - before.dispatches], [1, 1 + 2 * 5]);
    assert_eq!(cpu.gpu_work(), None);
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn a_fit_holds_on_either_device() {
    let (cpu, tiny) = tiny();
    let gpu = tiny.load(&LoadOptions { device: Device::Gpu, ..tiny.options() }).unwrap();
    // The GPU finds the CPU's fit in the cache, so its states must be the same.
    let answers = [cpu, gpu].map(|model| {
        let prepared = model.prepare(&keywords(3)).unwrap();
        ["apple 5", "a hammer and a zebra", &"zebra ".repeat(100)].map(|text| ask(&model, &prepared, text).1).concat()
    });
    assert!(answers[0].iter().zip(&answers[1]).all(|(a, b)| (a - b).abs() < 0.02), "{answers:?}");
}
