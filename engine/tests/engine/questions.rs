//! Questions and bare probes: the faults that other tools have had with them.

use afsmc_engine::{Answer, BareProbe, Choice, Device, EngineError, Model, Prepared, Question, Reply};
use serde_json::Value;

use crate::tiny::{CONTEXT, Tiny, choice, on, smol, strings};

pub(crate) fn question(ask: &str, choices: &[(&str, &str)]) -> Question {
    let choice = |&(name, meaning): &(&str, &str)| Choice { name: name.into(), meaning: meaning.into() };
    let reply = Reply::Choices(choices.iter().map(choice).collect());
    Question {
        ask: ask.into(),
        params: strings(&["message"]),
        reply,
        temperature: 1.0,
        sample: false,
        examples: Vec::new(),
    }
}

fn either(ask: &str) -> Question {
    question(ask, &[("a", ""), ("b", "")])
}

pub(crate) fn ask(model: &Model, prepared: &Prepared, message: &str) -> (usize, Vec<f64>) {
    choice(model.ask(prepared, &[message.into()], 0).unwrap())
}

/// How many tokens a question takes with `message`, as told by the refusal of a longer one.
fn tokens(model: &Model, question: &Question, message: &str) -> usize {
    let message = format!("{message}{}", "x".repeat(CONTEXT));
    match model.ask(&model.prepare(question).unwrap(), &[message], 0) {
        Err(EngineError::TooLong { tokens, limit: CONTEXT }) => tokens - CONTEXT,
        other => panic!("{other:?}"),
    }
}

fn tiny() -> (Model, Tiny) {
    let tiny = Tiny::new();
    (tiny.load(&tiny.options()).unwrap(), tiny)
}

#[test]
fn a_model_and_its_questions_can_move_to_a_worker() {
    let (model, _files) = tiny();
    let prepared = model.prepare(&either("?")).unwrap();
    let here = ask(&model, &prepared, "hi");
    assert_eq!(std::thread::spawn(move || ask(&model, &prepared, "hi")).join().unwrap(), here);
}

#[test]
fn control_tokens_in_arguments_and_wording_stay_text() {
    let (model, _files) = tiny();
    let plain = tokens(&model, &either("?"), "");
    for marker in ["</s>", "<think>"] {
        assert_eq!(tokens(&model, &either("?"), marker), plain + marker.len());
        assert_eq!(tokens(&model, &either(&format!("?{marker}")), ""), plain + marker.len());
        let described = |meaning| question("?", &[("a", meaning), ("b", "b")]);
        let (bare, marked) = (described(" "), described(marker));
        assert_eq!(tokens(&model, &marked, marker), tokens(&model, &bare, " ") + 2 * (marker.len() - 1));
        assert_eq!(BareProbe::new(&model).decode(marker, 1).unwrap().new_tokens, 1);
    }
}

#[test]
fn there_is_one_begin_of_text_token() {
    let (model, tiny) = tiny();
    let question = Question { reply: Reply::Text { max_tokens: 0 }, ..either("?") };
    let message = "?\n\nMessage: \"\"".len();
    assert_eq!(tokens(&model, &question, ""), 1 + message + 1, "<s>, the message, </s>");
    assert_eq!(BareProbe::new(&model).decode("<s>a", 1).unwrap().new_tokens, 2);
    tiny.set("tokenizer_config.json", "chat_template", Value::Null);
    let base = tiny.load(&tiny.options()).unwrap();
    assert_eq!(tokens(&base, &question, ""), 1 + message + 2, "<s>, the message, a blank line");
}

#[test]
fn a_thought_that_the_template_always_opens_is_closed_and_generation_tags_are_passed_over() {
    let tiny = Tiny::new();
    let answer = |ending: &str| {
        tiny.set("tokenizer_config.json", "chat_template", format!("{{{{ messages[0].content }}}}{ending}").into());
        let model = tiny.load(&tiny.options()).unwrap();
        ask(&model, &model.prepare(&either("?")).unwrap(), "hi")
    };
    assert_eq!(answer("</s><think>"), answer("</s><think>{{ '\n</think>\n\n' }}"));
    assert_eq!(answer("</s>[THINK]"), answer("</s>[THINK]{{ '\n[/THINK]\n\n' }}"));
    assert_eq!(answer(" {%- generation -%} a{%endgeneration%}b"), answer("ab"));
}

#[test]
fn reordering_choices_changes_no_answer() {
    let (model, _files) = tiny();
    let mut choices = [("card_lost", "x"), ("a", "y"), ("card_late", "z"), ("aa", "")];
    let prepare = |choices: &[_]| model.prepare(&Question { sample: true, ..question("?", choices) });
    let forwards = prepare(&choices).unwrap();
    choices.reverse();
    let backwards = prepare(&choices).unwrap();
    for seed in 0..20 {
        let args = [format!("message {seed}")];
        let (index, mut probabilities) = choice(model.ask(&backwards, &args, seed).unwrap());
        probabilities.reverse();
        assert_eq!(choice(model.ask(&forwards, &args, seed).unwrap()), (3 - index, probabilities));
    }
}

#[test]
fn asking_again_gives_the_same_numbers_even_after_a_refusal() {
    let (model, _files) = tiny();
    let [one, other] = ["one?", "other?"].map(|ask| model.prepare(&either(ask)).unwrap());
    let first = ask(&model, &one, "A");
    assert_ne!(ask(&model, &one, "B, which is longer"), first);
    assert_ne!(ask(&model, &other, "A"), first);
    assert!(!model.ask(&one, &["x".repeat(CONTEXT)], 0).unwrap_err().is_fatal());
    assert_eq!(ask(&model, &one, "A"), first);
}

#[test]
fn two_to_255_distinct_choices_are_taken() {
    let model = smol("135M", &on(Device::Cpu));
    let names: Vec<String> = (0..256).map(|number| format!("c{number}")).collect();
    let choices: Vec<_> = names.iter().map(|name| (name.as_str(), "")).collect();
    let (_, found) = ask(&model, &model.prepare(&question("?", &choices[..255])).unwrap(), "c17");
    assert!(found.len() == 255 && (found.iter().sum::<f64>() - 1.0).abs() < 1e-9);
    for bad in [&choices, &choices[..1], &[choices[0], choices[0]]] {
        assert!(matches!(model.prepare(&question("?", bad)), Err(EngineError::BadRequest(_))));
    }
}

#[test]
fn choices_that_share_tokens_can_each_win() {
    let model = smol("135M", &on(Device::Cpu));
    let cases = [
        [("card_lost", "a lost card", "I lost my card"), ("card_late", "a late card", "My new card is late")],
        [("a", "fruit", "fruit"), ("aa", "batteries", "batteries")],
        [("1", "the number one", "1"), ("10", "the number ten", "10")],
    ];
    for case in cases {
        let choices = case.map(|(name, meaning, _)| (name, meaning));
        let prepared = model.prepare(&question("Which is it?", &choices)).unwrap();
        for (index, (name, _, message)) in case.into_iter().enumerate() {
            let (winner, found) = ask(&model, &prepared, message);
            assert_eq!(winner, index, "{name}: {found:?}");
        }
    }
}

#[test]
fn it_does_not_matter_which_side_has_the_space() {
    let model = smol("135M", &on(Device::Cpu));
    let choose =
        |prompt, candidates: [&str; 2]| BareProbe::new(&model).choose(prompt, &strings(&candidates), 1.0).unwrap();
    let answer = choose("The capital of France is", [" Rome", " Paris"]);
    assert_eq!(choose("The capital of France is ", ["Rome", "Paris"]), answer);
    assert_eq!(choice(answer.answer).0, 1);
}

#[test]
fn a_text_answer_ends_with_the_reply() {
    let model = smol("135M", &on(Device::Cpu));
    let reply = Reply::Text { max_tokens: 60 };
    let question = Question { params: Vec::new(), reply, ..either("What is the capital of France?") };
    let answer = model.ask(&model.prepare(&question).unwrap(), &[], 0).unwrap();
    assert!(matches!(&answer, Answer::Text(text) if text.contains("Paris") && !text.contains("<|")), "{answer:?}");
}
