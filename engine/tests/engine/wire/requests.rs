//! What each request is answered with, also when it is wrong.

use afsmc_engine::Answer;
use afsmc_wire::{GenerationConfig, MAX_PAYLOAD, NO_WINNER, ProbeResult, Request, Response};

use super::{Bench, Client, SHIPPED, complaint, input, outline, probe, tokens};
use crate::tiny::{choice, strings};

const TURN: &str = "EccccccccGccc1I";

#[test]
fn each_request_gets_the_replies_that_channels_client_expects() {
    let mut client = Bench::new().client();
    let system = client.ask(&Request::SetSystem(r#"{"instructions": "abc", "tools": []}"#.into()));
    assert!(
        matches!(system[..], [_, Response::Status(idle)] if idle.slots == 7) && outline(&system) == "EI",
        "{system:?}"
    );
    let turn = client.ask(&input("hi"));
    assert!(matches!(turn[turn.len() - 2], Response::TurnComplete { tokens: 11, .. }));
    assert_eq!(outline(&turn), TURN);
    for (request, replies) in [
        (Request::Resume { close_thought: true }, "0I"),
        (probe(1, "?", &["a", "b"]), "EV"),
        (probe(5, "?", &[]), "EV"),
        (Request::Abort, ""),
        (Request::Ping, "P"),
        (Request::SetConfig(GenerationConfig { thinking_budget: 1, max_tokens: 1, ..SHIPPED }), ""),
    ] {
        assert_eq!(outline(&client.ask(&request)), replies, "{request:?}");
    }
    let thoughtful = outline(&client.ask(&Request::Input { text: "hi".into(), reason: true, raw: false }));
    assert!(thoughtful.starts_with("Et") && thoughtful.replace('G', "").ends_with("tc1I"), "{thoughtful}");
}

#[test]
fn probes_and_other_connections_change_no_token() {
    let bench = Bench::new();
    let (mut quiet, mut probed, mut other) = (bench.client(), bench.client(), bench.client());
    for text in ["one", &"two ".repeat(90), "three"] {
        other.send(1, &input("something else"));
        probed.ask(&probe(9, "?", &[]));
        probed.weigh("?", &["a", "bc"]);
        assert_eq!(tokens(&probed.ask(&input(text))), tokens(&quiet.ask(&input(text))));
    }
}

#[test]
fn text_that_is_not_flagged_raw_stays_text() {
    let bench = Bench::new();
    let first_clock =
        |text: &str, raw| match &bench.client().ask(&Request::Input { text: text.into(), reason: false, raw })[1] {
            Response::Token(token) => token.clock,
            other => panic!("{other:?}"),
        };
    assert_eq!(first_clock("<s>a</s>", false), first_clock("12345678", false));
    assert_eq!(first_clock("<s>a</s>", true), 3);
}

/// The outline of the replies to each of the first so many ids.
fn outlines<const N: usize>(client: &mut Client) -> [String; N] {
    let replies = client.drain();
    std::array::from_fn(|id| outline(replies.iter().filter(|reply| usize::from(reply.0) == id).map(|reply| &reply.1)))
}

#[test]
fn an_abort_jumps_the_queue_and_spoils_nothing_after_it() {
    let mut client = Bench::new().client();
    let requests = [input(&"long ".repeat(200_000)), probe(1, "?", &["a", "b"]), input("queued"), Request::Abort];
    (0..).zip(requests).for_each(|(id, request)| client.send(id, &request));
    client.send(4, &probe(1, "?", &["a", "b"]));
    client.send(5, &input("later"));
    let [long, before, queued, abort, after, later] = outlines(&mut client);
    assert!(long.len() < 1_000 && long.trim_start_matches('E') == "2I", "{long}");
    assert_eq!([before, queued, abort, after, later], ["EV", "E2I", "", "EV", TURN]);
    assert_eq!(outline(&client.ask(&Request::Abort)), "");
    assert_eq!(outline(&client.ask(&input("again"))), TURN);
}

#[test]
fn an_abort_ends_a_turn_that_is_being_generated() {
    let mut client = Bench::new().client();
    client.send(0, &Request::SetConfig(GenerationConfig { temperature: 0.0, max_tokens: 60_000, ..SHIPPED }));
    client.send(0, &input("hi"));
    while !matches!(client.next(), Some((_, Response::Token(_)))) {}
    client.send(1, &Request::Abort);
    client.send(2, &Request::Resume { close_thought: false });
    let [turn, abort, resumed] = outlines(&mut client);
    assert!(turn.ends_with("2I"), "{turn:.100}");
    assert_eq!([abort, resumed], ["", "0I"]);
}

#[test]
fn candidates_keep_their_indices() {
    let bench = Bench::new();
    let (mut client, mut talk) = (bench.client(), bench.model.conversation(0).unwrap());
    let (winner, shares) = choice(Answer::best_of(&talk.score("?", &strings(&["a", "b"])).unwrap(), 1.0));
    assert_eq!(client.weigh("?", &["", "a", "", "a", "b"]), ([1, 4][winner], shares[winner] as f32));

    let mut many: Vec<String> = (100..200).map(|number| number.to_string()).collect();
    let (winner, _) = client.weigh("?", &Vec::from_iter(many.iter().map(String::as_str)));
    many.swap(winner.into(), 99);
    many.splice(..0, vec![String::new(); 1_000]);
    assert_eq!(client.weigh("?", &Vec::from_iter(many.iter().map(String::as_str))).0, 1_099);
}

#[test]
fn a_probe_that_fails_gets_its_cause_and_a_result_that_names_no_candidate() {
    let mut client = Bench::new().client();
    let numbers: Vec<String> = (0..256).map(|number| number.to_string()).collect();
    let payload = |request: Request| request.encode(0).unwrap().payload;
    let good = payload(probe(1, "Q?", &["0", "1"]));
    let mut cases = vec![
        (payload(probe(1, &"x".repeat(1_000), &["a", "b"])), "tokens"),
        (payload(probe(9, &"x".repeat(1_000), &[])), "tokens"),
        (payload(probe(1, "?", &["", ""])), "candidates"),
        (payload(probe(1, "?", &Vec::from_iter(numbers.iter().map(String::as_str)))), "255"),
        ([&good[..17], &[0xff]].concat(), "UTF-8"),
    ];
    cases.extend((0..good.len()).map(|length| (good[..length].to_vec(), "too short")));
    for (payload, cause) in cases {
        let replies = client.ask_raw(0x12, &payload);
        assert!(complaint(&replies).contains(cause), "{replies:?}");
        assert_eq!(
            replies.last(),
            Some(&Response::ProbeResult(ProbeResult { index: NO_WINNER, ..ProbeResult::default() }))
        );
    }
    assert!(client.weigh("?", &["a", "b"]).1 >= 0.5);
}

#[test]
fn a_bad_request_gets_an_error_and_the_connection_goes_on() {
    let mut client = Bench::new().client();
    let hot = Request::SetConfig(GenerationConfig { temperature: f32::NAN, ..SHIPPED }).encode(0).unwrap().payload;
    let long = [&[0; 8][..], &vec![b'x'; (1 << 20) + 1]].concat();
    for (opcode, payload, cause, replies) in [
        (0x03, &[0; 30][..], "opcode 0x03: this opcode is not served", "!"),
        (0x101, &[], "not served", "!"),
        (0x04, &[0; 40], "too short", "!"),
        (0x04, &hot, "temperature", "!"),
        (0x08, &[5, 0, b'a'], "too short", "!"),
        (0x01, &[0; 7], "too short", "!2I"),
        (0x01, &[1; 12], "mode 0", "!2I"),
        (0x01, &long, "1 MiB", "!2I"),
        (0x07, &[b'x'; 1_000], "tokens", "E!I"),
    ] {
        let got = client.ask_raw(opcode, payload);
        assert!(complaint(&got).contains(cause) && outline(&got) == replies, "{got:?}");
    }
    assert_eq!(client.ask_raw(0x02, b"a payload"), []);
    assert!(matches!(&client.ask_raw(0x80, b"{")[..], [Response::Return(json)] if json.contains("failed")));
    assert_eq!(outline(&client.ask(&input("hi"))), TURN);
}

#[test]
fn what_is_no_frame_ends_the_connection_after_the_requests_before_it() {
    let bench = Bench::new();
    let header = |version: u8, opcode: u8, length: usize| {
        [&b"XLUS"[..], &[version, 0, 1, 0, opcode, 0, 0, 0], &(length as u32).to_le_bytes()].concat()
    };
    for (bytes, cause, replies) in [
        (b"GET ".to_vec(), "XLUS", "P!"),
        (header(2, 0x0E, 0), "version 2", "P!"),
        (header(1, 0x01, MAX_PAYLOAD + 1), "64 MiB", "P!"),
        (header(1, 0x12, u32::MAX as usize), "64 MiB", "P!V"),
    ] {
        let got = bench.client().last_words(&[header(1, 0x0E, 0), bytes].concat());
        assert!(complaint(&got).contains(cause) && outline(&got) == replies, "{got:?}");
    }
}
