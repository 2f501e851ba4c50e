//! Frames as bytes.

use afsmc_engine::Stop;
use afsmc_wire::{Activity, Frame, ProbeResult, Request, Response, Status, Token};

use super::{SHIPPED, probe};

fn bytes(hex: &str) -> Vec<u8> {
    let digits = hex.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

fn written(frame: Frame) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame.write(&mut bytes).unwrap();
    bytes
}

#[test]
fn channels_sample_frames_round_trip_byte_for_byte() {
    let requests = [
        (
            Request::SetSystem(r#"{"instructions":"x"}"#.into()),
            "584c5553 0100 0100 0700 0000 14000000 7b22696e737472756374696f6e73223a2278227d",
        ),
        (
            Request::Input { text: "hi".into(), reason: true, raw: false },
            "584c5553 0100 0200 0100 0000 0a000000 00 02 000000000000 6869",
        ),
        (
            probe(1, "Q?", &["0", "1"]),
            "584c5553 0100 0300 1200 0000 12000000 0100 0200 9a99193f 0200 513f 0100 30 0100 31",
        ),
        (Request::Resume { close_thought: false }, "584c5553 0100 0400 0a00 0000 00000000"),
        (Request::Resume { close_thought: true }, "584c5553 0100 0500 0a00 0000 01000000 01"),
        (Request::Abort, "584c5553 0100 0600 0200 0000 00000000"),
        (Request::Ping, "584c5553 0100 0700 0e00 0000 00000000"),
    ];
    for (id, (request, hex)) in (1..).zip(requests) {
        let frame = Frame::read(&mut &bytes(hex)[..]).unwrap().unwrap();
        assert_eq!((frame.id, Request::decode(&frame).as_ref()), (id, Ok(&request)));
        assert_eq!(written(request.encode(id).unwrap()), bytes(hex));
    }
    let result = bytes("584c5553 0100 0300 0c01 0000 10000000 0100 0000403f 0000003f 00000040 0000");
    let verdict =
        Response::ProbeResult(ProbeResult { index: 1, confidence: 0.75, entropy: 0.5, ms: 2.0, text: String::new() });
    assert_eq!(Response::decode(&Frame::read(&mut &result[..]).unwrap().unwrap()).as_ref(), Ok(&verdict));
    assert_eq!(written(verdict.encode(3).unwrap()), result);
}

#[test]
fn the_other_payloads_have_their_fields_at_channels_offsets() {
    let status = Status { activity: Activity::Generating, on_gpu: true, slots: 3, rate: 2.0, current: 4, total: 5 };
    for (response, opcode, hex) in [
        (
            Response::Token(Token { token: 7, clock: 9, thinking: true, text: "é".into() }),
            0x102,
            "07000000 0900000000000000 ffffffffffff0000 00 00 0200 c3a9",
        ),
        (
            Response::TurnComplete { tokens: 1, ms: 2, rate: 0.5, stop: Stop::Paused },
            0x103,
            "01000000 02000000 0000003f 04000000",
        ),
        (Response::Status(status), 0x106, "02 01 0300 0000 0000 00000040 04000000 05000000"),
        (
            Response::Snapshot { was_loaded: true, slots: 2, clock: 3, stream: "s".into() },
            0x107,
            "01 00 0200 0300000000000000 0100 73",
        ),
    ] {
        let frame = Frame { id: 1, opcode, payload: bytes(hex) };
        assert_eq!((response.encode(1).as_ref(), Response::decode(&frame).as_ref()), (Ok(&frame), Ok(&response)));
    }
    let config = "00010000 3333333f 3333733f 00000000 00100000 cdcc4c3d cdcc8c3f 40000000 cdcccc3d cdcccc3d 01";
    assert_eq!(Request::SetConfig(SHIPPED).encode(1), Ok(Frame { id: 1, opcode: 4, payload: bytes(config) }));
}
