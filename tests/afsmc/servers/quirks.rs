//! Servers that refuse, think, ration or load, in the words of their own source and docs.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::*;

const INBOX: &str = r#"choice invoice "a bill"; choice weather "the sky"; choice other "the rest""#;
const INBOX_ARMS: &str = "invoice >= 0.5 -> idle; weather >= 0.5 -> idle; other >= 0.5 -> idle";

/// A reply whose tokens are the first of each step's, in both APIs' forms.
fn written(message: Json, steps: &[&[(&str, f64)]]) -> (u16, Json) {
    let steps: Vec<_> = steps.iter().map(|step| weighed(step).1["logprobs"][0].clone()).collect();
    (
        200,
        json!({"message": message, "logprobs": steps, "choices": [{"message": message, "logprobs": {"content": steps}}]}),
    )
}

fn with_examples() -> Folder {
    let folder = machine(r#"choice lost "x"; choice refund "y"; examples "e.csv""#, "lost >= 0.5 -> idle");
    let rows: String = (0..6).map(|number| format!("gone {number},lost\nmoney {number},refund\n")).collect();
    folder.write("e.csv", format!("message,label\n{rows}"));
    folder
}

fn last_text(body: &Json) -> &str {
    body["messages"].as_array().and_then(|all| all.last()?["content"].as_str()).unwrap_or_default()
}

fn rightly(body: &Json) -> (u16, Json) {
    let [said, other] = if last_text(body).contains("gone") { ["lost", "refund"] } else { ["refund", "lost"] };
    weighed(&[(said, 0.9), (other, 0.1)])
}

fn has_cached_fit(folder: &Folder) -> bool {
    let files = folder.0.path().join("cache/probes").read_dir().into_iter().flatten().flatten();
    files.into_iter().any(|file| file.path().extension().is_some_and(|end| end != "lock"))
}

#[test]
fn a_token_that_only_begins_like_a_name_is_not_that_choice() {
    let answer = |text: &str, steps: &[&[(&str, f64)]]| {
        let reply = written(json!({"content": text}), steps);
        Mock::new(move |_, _| reply.clone()).run(&machine(INBOX, INBOX_ARMS), "hello").answers().remove(0)
    };
    let sorry = answer("I cannot help with that.", &[&[("I", 0.96), ("other", 0.04)], &[(" cannot", 1.0)]]);
    assert_eq!(sorry["fallback"], "invalid");
    assert_eq!(answer("We are given", &[&[("We", 1.0)], &[(" are", 1.0)], &[(" given", 1.0)]])["fallback"], "invalid");
    assert_eq!(answer("Sorry, no", &[&[("Sorry", 0.5), ("I", 0.45)]])["fallback"], "invalid");
    assert_eq!(answer("Other's", &[&[("Other", 1.0)], &[("'s", 1.0)]])["fallback"], "invalid");
    let rivalled = answer("other", &[&[("other", 0.4), ("I", 0.3), ("In", 0.29)]]);
    assert_eq!(rivalled["transitions"][0]["on"], "topic.else");
    let spelled = answer("Invoice", &[&[("I", 0.96), ("other", 0.04)], &[("nvoice", 1.0)]]);
    assert_eq!(spelled["transitions"][0]["on"], "topic.invoice");
}

#[test]
fn a_model_that_only_thinks_is_said_to_and_is_not_calibrated() {
    for message in [
        json!({"content": "", "thinking": "We are given"}),
        json!({"content": null, "reasoning_content": "We are given"}),
        json!({"content": "<think>We are given"}),
    ] {
        let mock = Mock::new(move |_, _| written(message.clone(), &[&[("We", 1.0)], &[(" are given", 1.0)]]));
        let answer = mock.run(&machine(INBOX, INBOX_ARMS), "hello").answers().remove(0);
        assert!(answer["fallback"] == "invalid" && answer.to_string().contains("only thinks"), "{answer}");
        let folder = with_examples();
        for output in [mock.run(&machine(INBOX, INBOX_ARMS), "a\nb\nc"), mock.run(&folder, "gone")] {
            assert!(output.status == 2 && output.err.contains("only thinks"), "{output:?}");
        }
        assert!(!has_cached_fit(&folder));
    }
    let (folder, aloud) = (with_examples(), Mock::new(|_, _| weighed(&[("Okay", 1.0)])));
    let output = aloud.run(&folder, "gone");
    assert!(output.status == 2 && output.err.contains("names no choice") && !has_cached_fit(&folder), "{output:?}");
}

#[test]
fn a_model_that_must_think_gets_room_and_is_read_after_its_thought() {
    let mock = Mock::new(|_, body| {
        let thought: [&[_]; 2] = [&[("weather", 1.0)], &[("? No.", 1.0)]];
        match body["options"]["num_predict"].as_u64() > Some(100) {
            true => written(
                json!({"content": "invoice", "thinking": "weather? No."}),
                &[thought[0], thought[1], &[("invoice", 0.75), ("other", 0.25)]],
            ),
            false => written(json!({"content": "", "thinking": "weather? No."}), &thought),
        }
    });
    let answers = run(&machine(INBOX, INBOX_ARMS), "ollama:oss", "a\nb", &[("OLLAMA_HOST", &mock.address)]).answers();
    assert!(
        answers.iter().all(|answer| answer["input"]["choice"] == "invoice" && (confidence(answer) - 0.75).abs() < 1e-6)
    );
}

/// OpenAI's API, for a model that refuses these fields.
fn openai(refused: &'static [&str]) -> Mock {
    Mock::new(move |_, body| {
        let complaints = [
            ("chat_template_kwargs", "Unrecognized request argument supplied: chat_template_kwargs"),
            (
                "max_tokens",
                "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
            ),
            ("temperature", "Unsupported value: 'temperature' does not support 0 with this model."),
            ("logprobs", "Unsupported parameter: 'logprobs' is not supported with this model."),
            ("top_logprobs", "Invalid value for 'top_logprobs': must be less than or equal to 5."),
            ("stream", "Unknown parameter: 'stream'."),
        ];
        let is_refused = |field| refused.contains(&field) && !body[field].is_null() && body[field] != 5;
        match complaints.iter().find(|&&(field, _)| is_refused(field)) {
            Some((field, message)) => (400, json!({"error": {"message": message, "param": field}})),
            None if last_text(body).contains("odd") => (400, json!({"error": {"message": "Invalid input."}})),
            None if body["logprobs"] == true => weighed(&[("pin", 0.9), ("lost", 0.1)]),
            None if body["max_completion_tokens"].as_u64() > Some(500) => plain("pin"),
            None => {
                let usage = json!({"completion_tokens_details": {"reasoning_tokens": 9}});
                (200, json!({"choices": [{"message": {"content": ""}, "finish_reason": "length"}], "usage": usage}))
            }
        }
    })
}

#[test]
fn fields_that_openai_and_azure_refuse_are_left_out_from_then_on() {
    let cases: [(&[_], _, _); 3] = [
        (&["chat_template_kwargs"], "server", 3),
        (&["chat_template_kwargs", "max_tokens", "top_logprobs"], "server", 5),
        (&["chat_template_kwargs", "max_tokens", "temperature", "logprobs"], "text", 7),
    ];
    for (refused, reading, requests) in cases {
        let mock = openai(refused);
        for answer in mock.run(&machine(CHOICES, ARMS), "a\nb").answers() {
            assert_eq!([&answer["transitions"][0]["on"], &answer["input"]["reading"]], ["topic.pin", reading]);
        }
        assert_eq!(mock.requests().len(), requests);
    }
    let azure = openai(&[]);
    let model = format!("openai:http://{}/openai/deployments/d?api-version=2024-10-21", azure.address);
    run(&machine(CHOICES, ARMS), &model, "a", &[("AFSMC_API_KEY", "sesame")]).answers();
    let head = &azure.requests()[0].0;
    assert!(head.contains("/d/chat/completions?api-version=2024-10-21 ") && head.contains("api-key: sesame"), "{head}");
}

#[test]
fn a_request_that_can_never_succeed_ends_the_run_and_one_bad_text_does_not() {
    let folder = machine(CHOICES, ARMS);
    let spent = Mock::new(|_, _| (429, json!({"error": {"message": "no credit", "code": "insufficient_quota"}})));
    for (mock, told) in [(openai(&["stream"]), "Unknown"), (spent, "no credit")] {
        let output = mock.run(&folder, "a");
        assert!(output.status == 2 && output.err.contains(told), "{output:?}");
    }
    let answers = openai(&[]).run(&folder, "odd\nfine").answers();
    assert_eq!([&answers[0]["fallback"], &answers[1]["input"]["choice"]], ["error", "pin"]);
}

#[test]
fn a_server_that_asks_for_a_pause_gets_it() {
    let refused_at = Mutex::new(None);
    let mock = Mock::with_headers(move |number, _, body| {
        let mut since = refused_at.lock().unwrap();
        *since = since.or((number == 5).then(std::time::Instant::now));
        match since.is_some_and(|since| since.elapsed() < Duration::from_secs(2)) {
            true => (429, "Retry-After: 2\r\n", json!({"error": {"message": "Rate limit reached"}})),
            false => (200, "", rightly(body).1),
        }
    });
    let output = mock.run(&with_examples(), "gone 4");
    assert!(output.answers()[0]["input"]["reading"] == "calibrated" && output.err.contains("waiting 2 s"));
    assert_eq!(mock.requests().len(), 1 + 12 + 1 + 1, "the listing, the examples, the refusal and the question");
}

#[test]
fn a_calibration_goes_on_where_it_stopped_and_outlasts_other_models() {
    let other = AtomicUsize::new(0);
    let mock = Mock::new(move |number, body| match number {
        _ if body.is_null() => {
            let others = (0..=other.fetch_add(1, Ordering::SeqCst)).map(|id| json!({"id": format!("other{id}")}));
            (200, json!({"data": Vec::from_iter(others.chain([json!({"id": "ours", "created": number})]))}))
        }
        8 => (401, json!({"error": "the key has expired"})),
        _ => rightly(body),
    });
    let folder = with_examples();
    let go =
        || (run(&folder, &format!("openai:http://{}#ours", mock.address), "gone 4", &[]).status, mock.requests().len());
    assert_eq!([go(), go(), go()], [(2, 1 + 8), (0, 9 + 1 + 5 + 1), (0, 16 + 2)]);
}

#[test]
fn ollama_may_take_longer_than_the_timeout_to_load_and_is_not_made_to_reload() {
    let (is_loaded, started) = (AtomicBool::new(false), std::sync::OnceLock::new());
    let mock = Mock::new(move |_, body| {
        if body.is_null() {
            return (200, json!({"version": "0.30.0"}));
        }
        if !is_loaded.load(Ordering::SeqCst) {
            let started = started.get_or_init(std::time::Instant::now);
            thread::sleep(Duration::from_secs(6).saturating_sub(started.elapsed()));
            is_loaded.store(true, Ordering::SeqCst);
        }
        if last_text(body).contains("hang") {
            thread::sleep(Duration::from_secs(600));
        }
        weighed(&[("refund", 1.0)])
    });
    let output = run(&machine(CHOICES, ARMS), "ollama:big --timeout 4", "a\nhang", &[("OLLAMA_HOST", &mock.address)]);
    let answers = output.answers();
    assert_eq!([&answers[0]["input"]["choice"], &answers[1]["fallback"]], ["refund", "error"]);
    assert!(mock.requests().iter().all(|(_, body)| body["shift"].is_null() && body["options"]["num_ctx"].is_null()));
}
