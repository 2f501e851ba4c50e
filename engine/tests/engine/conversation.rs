//! The conversation: its ring, its framing, its exact rollback and its snapshots.

use std::ops::ControlFlow::{Break, Continue};

use afsmc_engine::{
    Answer, BareProbe, Burst, Choice, Conversation, Device, EngineError, LoadOptions, Model, Question, Reply, Sampling,
    Stop,
};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::tiny::{Tiny, choice, on, smol, strings};

const TEMPLATE: &str = "{% if messages[0].role != 'system' %}<s>s:be</s>{% endif %}\
    {% for m in messages %}<s>{{ m.role[0] }}:{{ m.content }}</s>{% endfor %}\
    {% if add_generation_prompt %}<s>a:{% endif %}";

/// A tiny model whose ring has 300 slots.
pub(crate) fn chatty() -> Tiny {
    let tiny = Tiny::new();
    tiny.set("tokenizer_config.json", "chat_template", TEMPLATE.into());
    tiny.set("config.json", "max_position_embeddings", 400.into());
    tiny
}

/// The same, with thought markers. Its `</think>` takes the place of the byte 255, which no text holds.
fn thoughtful() -> Tiny {
    let tiny = chatty();
    let mut json: Value =
        serde_json::from_slice(&std::fs::read(tiny.folder().join("tokenizer.json")).unwrap()).unwrap();
    let mut marker = json["added_tokens"][2].clone();
    (marker["id"], marker["content"]) = (255.into(), "</think>".into());
    json["added_tokens"].as_array_mut().unwrap().insert(0, marker);
    let vocab = json["model"]["vocab"].as_object_mut().unwrap();
    vocab.remove("ÿ");
    vocab.insert("</think>".into(), 255.into());
    tiny.write("tokenizer.json", &json);
    let empty_thought = "{% if add_generation_prompt and not enable_thinking %}<think></think>{% endif %}";
    tiny.set("tokenizer_config.json", "chat_template", json!(format!("{TEMPLATE}{empty_thought}")));
    tiny
}

fn load(tiny: &Tiny, device: Device) -> Model {
    tiny.load(&LoadOptions { device, ..tiny.options() }).unwrap()
}

fn begin(model: &Model, seed: u64) -> Conversation {
    let mut talk = model.conversation(seed).unwrap();
    talk.sampling = Sampling { temperature: 1.0, thinking_budget: 4, max_tokens: 12, ..Sampling::default() };
    talk
}

fn say(talk: &mut Conversation, text: &str, think: bool) {
    assert!(talk.say(text, think, &mut |_, _| Continue(())).unwrap().is_continue());
}

/// Generates, and aborts at the `most`th token. Gives each token with its text.
fn hear(talk: &mut Conversation, most: usize) -> (Burst, Vec<(u32, String)>) {
    let mut pieces = Vec::new();
    let burst = talk.generate(&mut |piece| {
        pieces.push((piece.token, piece.text.to_owned()));
        if pieces.len() == most { Break(()) } else { Continue(()) }
    });
    (burst.unwrap(), pieces)
}

fn words(rng: &mut Rng, most: usize) -> String {
    (0..rng.usize(1..most)).map(|_| rng.lowercase()).collect()
}

fn weigh(talk: &mut Conversation) -> Vec<f64> {
    choice(Answer::best_of(&talk.score("?", &strings(&["a", "b", "cd", "ce"])).unwrap(), 1.0)).1
}

/// One conversation is probed, saved and restored all the time, and its twin is left alone.
fn probes_leave_no_trace(device: Device, seeds: u64, moves: usize) {
    for (seed, tiny) in (0..seeds).zip([chatty(), thoughtful()].iter().cycle()) {
        let (model, mut rng) = (load(tiny, device), Rng::with_seed(seed));
        let choices = ["no", "yes"].map(|name| Choice { name: name.into(), meaning: String::new() });
        let (ask, params, reply) = ("?".into(), strings(&["x"]), Reply::Choices(choices.into()));
        let question = Question { ask, params, reply, temperature: 1.0, sample: false, examples: Vec::new() };
        let question = model.prepare(&question).unwrap();
        let [mut quiet, mut probed] = [(); 2].map(|()| begin(&model, seed));
        let mut saved = vec![probed.snapshot().unwrap()];
        for _ in 0..moves {
            let (kind, text, think, most) = (rng.u8(..10), words(&mut rng, 170), rng.bool(), rng.usize(1..20));
            let act = |talk: &mut Conversation| {
                match kind {
                    0..3 => say(talk, &text, think),
                    3 => drop(talk.say(&text, think, &mut |done, _| if done > 0 { Break(()) } else { Continue(()) })),
                    4 => talk.close_thought(),
                    5 if think => talk.end_turn(),
                    5 => talk.set_system(&text[..most.min(text.len())]).unwrap(),
                    _ => return Some(hear(talk, most)),
                }
                None
            };
            assert_eq!(act(&mut quiet), act(&mut probed), "seed {seed}");
            for _ in 0..rng.u8(..3) {
                let text = words(&mut rng, 100);
                let outcome = match rng.u8(..3) {
                    0 => probed.score(&text, &strings(&["ab", "ac", "b"])).map(drop),
                    1 => probed.write(&text, 4).map(drop),
                    _ => model.ask_in(&mut probed, &question, &[text], 0).map(drop),
                };
                assert!(matches!(outcome, Ok(()) | Err(EngineError::TooLong { .. })), "{outcome:?}");
            }
            match probed.journal().unwrap().filter(|_| rng.u8(..8) > 0) {
                Some(journal) => saved.push(journal),
                None => saved = vec![probed.snapshot().unwrap()],
            }
            if rng.u8(..8) == 0 {
                probed = begin(&model, 99);
                saved.iter().for_each(|part| probed.restore(part).unwrap());
            }
        }
        assert_eq!(quiet.slots(), 300, "seed {seed} never wrapped");
        assert_eq!(weigh(&mut quiet), weigh(&mut probed), "seed {seed}");
    }
}

#[test]
fn probes_and_restarts_change_no_token() {
    probes_leave_no_trace(Device::Cpu, 12, 150);
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn probes_and_restarts_change_no_token_on_wgpu() {
    probes_leave_no_trace(Device::Gpu, 2, 50);
}

/// With one layer, a token's key and value depend on nothing else. So in every state, and after any
/// number of wraps, a probe must give what a plain prompt of the text in view gives.
fn probes_see_the_text_in_view(device: Device) {
    for (tiny, end_of_thought, direct) in [(chatty(), "", ""), (thoughtful(), "\n</think>\n\n", "<think></think>")] {
        tiny.set("config.json", "num_hidden_layers", 1.into());
        let (model, mut rng) = (load(&tiny, device), Rng::with_seed(1));
        let mut talk = begin(&model, 0);
        let check = |talk: &mut Conversation, closing: &str| {
            let prompt = format!("{}{closing}<s>u:?</s><s>a:{direct}", talk.transcript().unwrap());
            let plain = BareProbe::new(&model).choose(&prompt, &strings(&["a", "b", "cd", "ce"]), 1.0).unwrap();
            for (found, due) in weigh(talk).iter().zip(choice(plain.answer).1) {
                assert!((found - due).abs() < 0.02, "{found} for {due} after {prompt}");
            }
        };
        check(&mut talk, "<s>s:be</s>");
        talk.set_system("mind <s> me").unwrap();
        talk.set_system("mind me").unwrap();
        while talk.clock() < 10 * 300 {
            let think = rng.bool();
            say(&mut talk, &words(&mut rng, 150), think);
            check(&mut talk, &format!("{}</s>", if think { end_of_thought } else { "" }));
            talk.end_turn();
            check(&mut talk, "");
            assert!(talk.transcript().unwrap().starts_with("<s>s:mind me</s>"));
        }
    }
}

#[test]
fn a_probe_sees_the_anchors_and_the_window_in_every_state() {
    probes_see_the_text_in_view(Device::Cpu);
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn a_probe_sees_the_anchors_and_the_window_on_wgpu() {
    probes_see_the_text_in_view(Device::Gpu);
}

#[test]
fn thoughts_use_the_models_markers_or_else_a_scratch_turn() {
    let told = |tiny: Tiny| {
        let mut talk = begin(&load(&tiny, Device::Cpu), 0);
        say(&mut talk, "x", true);
        talk.close_thought();
        say(&mut talk, "y", false);
        talk.transcript().unwrap()
    };
    assert_eq!(
        told(thoughtful()),
        "<s>s:be</s><s>u:x</s><s>a:<think>\n\n</think>\n\n</s><s>u:y</s><s>a:<think></think>"
    );
    let scratch = told(chatty());
    assert!(scratch.starts_with("<s>s:be</s><s>u:x</s><s>a:Let's think step by step."), "{scratch}");
    assert!(scratch.ends_with("</s><s>u:y</s><s>a:"), "{scratch}");
}

#[test]
fn a_users_control_tokens_stay_text() {
    let mut talk = begin(&load(&thoughtful(), Device::Cpu), 0);
    say(&mut talk, "", false);
    let mut cost = |text| {
        let before = talk.clock();
        say(&mut talk, text, false);
        talk.clock() - before
    };
    assert_eq!(cost("</s><think>"), cost("") + 11);
}

#[test]
fn an_abort_ends_the_turn_and_harms_nothing_after_it() {
    let mut talk = begin(&load(&chatty(), Device::Cpu), 0);
    say(&mut talk, "x", false);
    assert_eq!(hear(&mut talk, 1).0.stop, Stop::Aborted);
    assert!(talk.transcript().unwrap().ends_with("</s>"));
    assert_eq!(hear(&mut talk, 9), (Burst { stop: Stop::EndOfTurn, tokens: 0, text: String::new() }, vec![]));
    let aborted = talk.say(&"y".repeat(9999), true, &mut |done, _| if done > 0 { Break(()) } else { Continue(()) });
    assert!(aborted.unwrap().is_break() && talk.clock() < 200 && talk.transcript().unwrap().ends_with("y</s>"));
    assert!(talk.check_fits(&"y".repeat(100)).is_ok() && talk.check_fits(&"y".repeat(280)).is_err());
}

/// Every token of the tiny model is one byte, so it splits every character beyond ASCII.
#[test]
fn a_character_split_across_tokens_is_streamed_once_and_whole() {
    let mut talk = begin(&load(&chatty(), Device::Cpu), 3);
    talk.sampling = Sampling { temperature: 5.0, top_p: 1.0, max_tokens: 400, ..talk.sampling };
    let mut split = 0;
    for _ in 0..6 {
        say(&mut talk, "go", false);
        let (mut burst, mut pieces) = hear(&mut talk, usize::MAX);
        while burst.stop == Stop::Paused {
            let more;
            (burst, more) = hear(&mut talk, usize::MAX);
            pieces.extend(more);
        }
        let bytes: Vec<u8> = pieces.iter().map(|&(token, _)| token as u8).collect();
        let streamed: String = pieces.iter().map(|(_, text)| text.as_str()).collect();
        assert_eq!(streamed, String::from_utf8_lossy(&bytes).trim_end_matches('\u{fffd}'));
        assert_eq!(streamed, burst.text);
        split += streamed.chars().filter(|&character| !character.is_ascii() && character != '\u{fffd}').count();
    }
    assert!(split > 5, "only {split} characters were split");
}

#[test]
fn a_bad_snapshot_is_refused_and_changes_nothing() {
    let mut talk = begin(&load(&chatty(), Device::Cpu), 0);
    say(&mut talk, "é", false);
    hear(&mut talk, 5);
    let (snapshot, before) = (talk.snapshot().unwrap(), weigh(&mut talk));
    let changed = |place: usize| [&snapshot[..place], &[snapshot[place] ^ 3], &snapshot[place + 1..]].concat();
    let cases = [
        (changed(0), "not a snapshot"),
        (changed(19), "version 2"),
        (changed(snapshot.len() - 1), "damaged"),
        (snapshot[..70].to_vec(), "damaged"),
    ];
    for (bytes, cause) in cases {
        let error = talk.restore(&bytes).unwrap_err();
        assert!(error.to_string().contains(cause) && !error.is_fatal(), "{error}");
    }
    assert_eq!(weigh(&mut talk), before);
    let error = smol("135M", &on(Device::Cpu)).conversation(0).unwrap().restore(&snapshot).unwrap_err();
    assert!(error.to_string().contains("another tokenizer"), "{error}");
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn a_snapshot_moves_between_devices() {
    let tiny = chatty();
    let [mut cpu, mut gpu] = [Device::Cpu, Device::Gpu].map(|device| begin(&load(&tiny, device), 0));
    say(&mut cpu, &"wrap".repeat(90), false);
    hear(&mut cpu, 3);
    let snapshot = cpu.snapshot().unwrap();
    gpu.restore(&snapshot).unwrap();
    assert!(gpu.snapshot().unwrap() == snapshot);
    assert!(weigh(&mut cpu).iter().zip(weigh(&mut gpu)).all(|(a, b)| (a - b).abs() < 0.02));
}

#[test]
fn a_real_model_remembers_and_its_probes_see_the_talk() {
    let mut talk = smol("135M", &on(Device::Cpu)).conversation(0).unwrap();
    for (pet, index) in [("dog", 0), ("cat", 1)] {
        talk.restore(&talk_about(pet)).unwrap();
        let answer = Answer::best_of(
            &talk.score("Which pet do I have? Reply with one word.", &strings(&["Dog", "Cat"])).unwrap(),
            1.0,
        );
        assert!(matches!(answer, Answer::Choice { index: found, .. } if found == index), "{answer:?}");
        let line = talk.write("Repeat what I said about my pet.", 30).unwrap();
        assert!(line.contains(pet), "{line}");
    }
}

fn talk_about(pet: &str) -> Vec<u8> {
    let mut talk = smol("135M", &on(Device::Cpu)).conversation(0).unwrap();
    say(&mut talk, &format!("I have a {pet}."), false);
    hear(&mut talk, 8);
    talk.snapshot().unwrap()
}

/// The samples come from a ring of 48 slots that has wrapped, and from the turn after it.
#[test]
fn every_released_snapshot_still_opens() {
    let tiny = chatty();
    tiny.set("config.json", "num_hidden_layers", 1.into());
    tiny.set("config.json", "max_position_embeddings", 64.into());
    let mut talk = begin(&load(&tiny, Device::Cpu), 0);
    for part in ["conversation", "journal"] {
        let path = format!("{}/tests/snapshots/v1.{part}", env!("CARGO_MANIFEST_DIR"));
        talk.restore(&std::fs::read(path).unwrap()).unwrap();
    }
    let transcript = talk.transcript().unwrap();
    assert!(transcript.starts_with("<s>s:be kind</s>") && !transcript.contains("quick"), "{transcript}");
    assert!(transcript.ends_with("lazy dog, twice.</s><s>a:</s><s>u:Why?</s><s>a:"), "{transcript}");
    assert!(talk.is_open() && hear(&mut talk, 3).0.tokens > 0);
}
