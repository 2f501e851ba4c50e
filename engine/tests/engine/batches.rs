//! Prompts that share a pass get what each would get alone, bit for bit.

use afsmc_engine::{Device, EngineError, InstructionSet, LoadOptions, Model, Question, Reply};
use fastrand::Rng;

use crate::fitting::keywords;
use crate::tiny::{CONTEXT, Tiny};

/// They share a start of `shared` tokens, but for a few that part earlier, and two are the same.
fn prompts(shared: usize, count: usize, rng: &mut Rng) -> Vec<Vec<u32>> {
    let start: Vec<u32> = (0..shared).map(|_| rng.u32(..256)).collect();
    let prompt = |index: usize| {
        let (kept, own) = if index % 7 == 3 { (shared / 2, shared / 2 + 50) } else { (shared, rng.usize(1..12)) };
        start[..kept].iter().copied().chain((0..own).map(|_| rng.u32(..256))).collect()
    };
    let mut all: Vec<Vec<u32>> = (0..count - 1).map(prompt).collect();
    all.push(all[0].clone());
    all
}

fn together_is_as_alone(model: &Model, sizes: &[(usize, usize)]) {
    let trie = model.trie(&[vec![1, 2, 3], vec![1, 2, 4], vec![5, 6], vec![5, 7], vec![8]]).unwrap();
    let (mut rng, mut together, mut alone) = (Rng::with_seed(1), model.new_sequence(), model.new_sequence());
    for &(shared, count) in sizes {
        let prompts = prompts(shared, count, &mut rng);
        let prompts: Vec<&[u32]> = prompts.iter().map(Vec::as_slice).collect();
        let scores: Vec<_> = prompts.iter().map(|prompt| alone.score(prompt, &trie).unwrap()).collect();
        assert!(together.score_all(&prompts, &trie).unwrap() == scores, "scores on {shared}");

        let replies: Vec<_> = prompts.iter().map(|prompt| alone.decode(prompt, 3).unwrap()).collect();
        assert_eq!(together.decode_all(&prompts, 3).unwrap(), replies);

        for (depths, trie) in [(&[0][..], None), (&[0, 1], Some(&trie))] {
            let states = |sequence: &mut afsmc_inference::Sequence, prompts: &[&[u32]]| {
                sequence.states_all((prompts, &[9, 9]), shared, depths, trie, |_, it| (it.hidden, it.logits)).unwrap()
            };
            let each: Vec<_> = prompts.iter().flat_map(|prompt| states(&mut alone, &[prompt])).collect();
            assert!(states(&mut together, &prompts) == each, "states on {shared}");
        }
        assert!(together.score(prompts[1], &trie).unwrap() == scores[1], "what stays cached on {shared}");
    }
}

#[test]
fn prompts_that_share_a_pass_get_what_each_would_alone() {
    let tiny = Tiny::new();
    for set in InstructionSet::available() {
        let model = tiny.load(&LoadOptions { instructions: Some(set), ..tiny.options() }).unwrap();
        let sizes = [(0, 4), (37, 9), (250, 70)];
        together_is_as_alone(&model, if set == InstructionSet::Portable { &sizes[..2] } else { &sizes });
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn prompts_that_share_a_gpus_pass_get_what_each_would_alone() {
    let tiny = Tiny::new();
    let model = tiny.load(&LoadOptions { device: Device::Gpu, ..tiny.options() }).unwrap();
    together_is_as_alone(&model, &[(0, 4), (37, 35), (250, 9)]);

    let (prompts, trie) = (prompts(20, 32, &mut Rng::with_seed(2)), model.trie(&[vec![1], vec![2]]).unwrap());
    let before = model.gpu_work().unwrap().passes;
    let short: Vec<_> = prompts.iter().map(Vec::as_slice).filter(|prompt| prompt.len() < 40).collect();
    model.new_sequence().score_all(&short, &trie).unwrap();
    assert_eq!(model.gpu_work().unwrap().passes - before, 1);
}

#[test]
fn questions_that_are_asked_together_get_the_answers_that_each_would_alone() {
    let tiny = Tiny::new();
    let model = tiny.load(&tiny.options()).unwrap();
    // With many examples, some of these are settled early and others are not.
    let texts = ["hammer 37", "no hammer 37", "Quick, justify!", "", "apple 0", &"zebra ".repeat(40), "hammer 37"];
    let args = texts.map(|text| [text.to_owned()]);
    let asked: Vec<_> = args.iter().map(|args| &args[..]).zip(0..).collect();
    let drawn = Question { sample: true, temperature: 8.0, ..keywords(0) };
    for question in [drawn, keywords(3), keywords(30), Question { reply: Reply::Text { max_tokens: 5 }, ..keywords(0) }]
    {
        let prepared = model.prepare(&question).unwrap();
        let alone: Vec<_> = asked.iter().map(|&(args, seed)| model.ask(&prepared, args, seed).unwrap()).collect();
        assert_eq!(model.ask_all(&prepared, &asked).unwrap(), alone);
    }
}

#[test]
fn a_prompt_that_cannot_be_run_is_refused_before_any_is() {
    let tiny = Tiny::new();
    let model = tiny.load(&tiny.options()).unwrap();
    let (trie, mut sequence) = (model.trie(&[vec![1], vec![2]]).unwrap(), model.new_sequence());
    assert!(matches!(sequence.score_all(&[vec![1], vec![1; CONTEXT + 1]], &trie), Err(EngineError::TooLong { .. })));
    assert!(matches!(sequence.decode_all(&[vec![1], vec![]], 1), Err(EngineError::BadRequest(_))));
    assert_eq!(sequence.shared(&[1]), 0);
    assert!(sequence.score_all(&[[1]; 0], &trie).unwrap().is_empty());
}
