//! Any bytes give a message or a refusal. Either is written as one line of JSON, which reads back as itself.

#![no_main]

use bytes::{Buf, Bytes};
use trunkline_protocol::{Malformed, Message};

fn written(message: &Message) -> Bytes {
    let mut wire = message.to_wire();
    let line = wire.copy_to_bytes(wire.remaining());
    serde_json::from_slice::<serde::de::IgnoredAny>(&line).unwrap();
    assert!(!line.contains(&b'\n'));
    line
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (head, tail) = bytes.split_at(bytes.len() / 2);
    written(&Malformed::too_large(head, tail, 1).into_response());
    for frame in [bytes.to_vec(), [br#"{"jsonrpc":"2.0","id":"#, bytes, b"}"].concat()] {
        let line = written(&Message::parse(frame.into()).unwrap_or_else(Malformed::into_response));
        assert_eq!(written(&Message::parse(line.clone()).unwrap()), line);
    }
});
