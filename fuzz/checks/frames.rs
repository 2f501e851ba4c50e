//! Any bytes as a stream of frames, in either direction. Whatever is understood can be written and read again.

use afsmc_wire::{Frame, Request, Response};

pub(crate) fn check(mut stream: &[u8]) {
    while let Ok(Some(frame)) = Frame::read(&mut stream) {
        let mut written = Vec::new();
        frame.write(&mut written).unwrap();
        assert_eq!(Frame::read(&mut &written[..]).unwrap().as_ref(), Some(&frame));
        check_round_trip(&frame, Request::decode, Request::encode);
        check_round_trip(&frame, Response::decode, Response::encode);
    }
}

fn check_round_trip<Message: std::fmt::Debug>(
    frame: &Frame,
    decode: fn(&Frame) -> Result<Message, &'static str>,
    encode: fn(&Message, u16) -> Result<Frame, &'static str>,
) {
    if let Ok(message) = decode(frame) {
        let again = encode(&message, frame.id).unwrap();
        // A NaN is not equal to itself, but shows alike.
        assert_eq!((again.opcode, format!("{:?}", decode(&again).unwrap())), (frame.opcode, format!("{message:?}")));
    }
}
