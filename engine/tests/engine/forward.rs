//! The forward pass against plain floats, and its exact rollback, on every back end.

use std::num::NonZeroUsize;

use afsmc_engine::{Answer, BareProbe, Device, InstructionSet, LoadOptions, Model};

use crate::tiny::{Tiny, choice, strings};

fn text(length: usize, seed: usize) -> String {
    (0..length).map(|i| char::from(b'a' + ((i * i * 7 + i / 3 + seed) % 26) as u8)).collect()
}

fn letters() -> Vec<String> {
    ('a'..='z').map(String::from).collect()
}

fn matches_the_reference(tiny: &Tiny, model: &Model, lengths: &[usize]) {
    let mut probe = BareProbe::new(model);
    for &length in lengths {
        let prompt = text(length, length);
        let (_, found) = choice(probe.choose(&prompt, &letters(), 1.0).unwrap().answer);
        let logits = &tiny.reference(prompt.as_bytes())[usize::from(b'a')..][..26];
        let total: f64 = logits.iter().map(|&logit| f64::from(logit).exp()).sum();
        for (found, &logit) in found.iter().zip(logits) {
            let error = (found.ln() - (f64::from(logit) - total.ln())).abs();
            // The logits spread over about ±3, and int8 rounding moves the worst by under 0.2.
            assert!(error < 0.25, "{}: off by {error} after {length} tokens", model.device());
        }
    }
}

fn decodes_greedily(tiny: &Tiny, model: &Model) {
    let mut probe = BareProbe::new(model);
    let mut checked = 0;
    for seed in 0..26 {
        let prompt = text(5, seed);
        let (mut bytes, mut clear) = (prompt.clone().into_bytes(), true);
        for _ in 0..2 {
            let mut ranked: Vec<_> = tiny.reference(&bytes).into_iter().zip(0..).collect();
            ranked.sort_by(|a: &(f32, usize), b| b.0.total_cmp(&a.0));
            clear &= ranked[0].0 - ranked[1].0 > 0.15 && ranked[0].1 < 256;
            bytes.push(ranked[0].1 as u8);
        }
        if clear {
            let expected = Answer::Text(String::from_utf8_lossy(&bytes[5..]).into());
            assert_eq!(probe.decode(&prompt, 2).unwrap().answer, expected);
            checked += 1;
        }
    }
    assert!(checked >= 5, "only {checked} prompts have a clear winner");
}

/// The numbers for a prompt are the same, bit for bit, whatever was cached and however it was batched.
fn forgets_exactly(model: &Model) {
    let candidates = strings(&["a", "aa", "card_lost", "card_late", "1", "10"]);
    let prompt = text(170, 1);
    let cold = BareProbe::new(model).choose(&prompt, &candidates, 1.0).unwrap();
    let mut probe = BareProbe::new(model);
    for shared in [0, 1, 31, 33, 64, 157, 168, 169, 170] {
        probe.decode(&format!("{}{}", &prompt[..shared], "?".repeat(20)), 2).unwrap();
        let warm = probe.choose(&prompt, &candidates, 1.0).unwrap();
        assert_eq!((&warm.answer, warm.new_tokens), (&cold.answer, 170 - shared));
    }
}

/// Candidates that part ways later get the odds that a prompt with their shared start gives.
fn reads_branches_apart(model: &Model) {
    let mut probe = BareProbe::new(model);
    let mut odds = |prompt: &str, candidates: &[&str], a: usize, b: usize| {
        let (_, found) = choice(probe.choose(prompt, &strings(candidates), 1.0).unwrap().answer);
        (found[a] / found[b]).ln()
    };
    let all = ["xya", "xyb", "pqrc", "pqrd", "mne", "mnf"];
    for (pair, start) in ["xy", "pqr", "mn"].into_iter().enumerate() {
        let together = odds("start", &all, 2 * pair, 2 * pair + 1);
        let tails = [&all[2 * pair][start.len()..], &all[2 * pair + 1][start.len()..]];
        let alone = odds(&format!("start{start}"), &tails, 0, 1);
        assert!((together - alone).abs() < 0.05, "{start}: {together} and {alone}");
    }
}

fn check(options: impl Fn(LoadOptions) -> LoadOptions) {
    let tiny = Tiny::new();
    let model = tiny.load(&options(tiny.options())).unwrap();
    matches_the_reference(&tiny, &model, &[1, 2, 3, 5, 9, 13, 32, 33, 150, 530]);
    decodes_greedily(&tiny, &model);
    forgets_exactly(&model);
    reads_branches_apart(&model);
    let wide = Tiny::with_head_dim(128);
    matches_the_reference(&wide, &wide.load(&options(wide.options())).unwrap(), &[1, 7, 70]);
}

#[test]
fn every_instruction_set_runs_the_model() {
    for set in InstructionSet::available() {
        check(|options| LoadOptions { instructions: Some(set), ..options });
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn the_gpu_runs_the_model() {
    check(|options| LoadOptions { device: Device::Gpu, ..options });
}

fn serves_threads_at_once(device: Device) {
    let tiny = Tiny::new();
    let model = tiny.load(&LoadOptions { device, ..tiny.options() }).unwrap();
    let work = |seed| {
        let mut probe = BareProbe::new(&model);
        [3, 40, 9]
            .map(|length| (probe.choose(&text(length, seed), &letters(), 1.0).unwrap(), probe.decode("go", 3).unwrap()))
    };
    let together = std::thread::scope(|scope| {
        [0, 1, 2, 3].map(|seed| scope.spawn(move || work(seed))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(together, [0, 1, 2, 3].map(work));
}

#[test]
fn threads_that_share_a_model_get_what_each_would_alone() {
    serves_threads_at_once(Device::Cpu);
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn threads_that_share_a_gpu_get_what_each_would_alone() {
    serves_threads_at_once(Device::Gpu);
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let tiny = Tiny::new();
    let answers = [1, 2, 1000].map(|threads| {
        let options = LoadOptions { threads: NonZeroUsize::new(threads), ..tiny.options() };
        BareProbe::new(&tiny.load(&options).unwrap()).choose(&text(40, 0), &letters(), 1.0).unwrap()
    });
    assert!(answers[0] == answers[1] && answers[1] == answers[2]);
}
