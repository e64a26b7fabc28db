//! The framing of the Debug Adapter Protocol, and the requests that arrive in it.

use std::io::{BufRead, Read};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The longest message that a client may send.
const MAX_MESSAGE_BYTES: u64 = 16 << 20;
/// The longest line of a header.
const MAX_HEADER_BYTES: u64 = 1024;

/// The body of a response, or why the request failed.
pub type Answer = Result<Value, String>;

#[derive(Default)]
pub struct Request {
    pub seq: u64,
    pub command: String,
    arguments: Value,
}

impl Request {
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T, String> {
        T::deserialize(&self.arguments).map_err(|error| format!("bad arguments for '{}': {error}", self.command))
    }
}

pub enum Received {
    Request(Request),
    /// A whole message that is no request, with as much of one as it had.
    Malformed(Request, String),
    /// Something that is no message.
    Unframed(String),
}

fn length_in(text: &str) -> Option<u64> {
    text.trim().parse().ok().filter(|&length| length <= MAX_MESSAGE_BYTES)
}

/// Gives none when the stream has ended. `length` is that of a header which has been read already.
pub fn receive(input: &mut impl BufRead, length: &mut Option<u64>) -> Option<Received> {
    loop {
        let mut line = Vec::new();
        input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).ok().filter(|&count| count > 0)?;
        let line = String::from_utf8_lossy(&line);
        let is_name = |name: &str| name.bytes().all(|letter| letter.is_ascii_alphanumeric() || letter == b'-');
        match line.split_once(':').filter(|(name, _)| is_name(name) && line.ends_with('\n')) {
            Some((name, value)) if name.eq_ignore_ascii_case("Content-Length") => {
                *length = length_in(value);
                if length.is_none() {
                    return Some(Received::Unframed(format!("Content-Length is no number up to {MAX_MESSAGE_BYTES}")));
                }
            }
            Some(_) => {}
            None if line.trim().is_empty() && length.is_some() => break,
            None if line.trim().is_empty() => {}
            None => {
                // The header of the next message may follow a body that had none.
                *length = line.rsplit_once("Content-Length:").and_then(|(_, value)| length_in(value));
                return Some(Received::Unframed("a message must start with a Content-Length header".into()));
            }
        }
    }
    let (mut body, length) = (Vec::new(), length.take()?);
    input.take(length).read_to_end(&mut body).ok().filter(|&count| count as u64 == length)?;
    Some(parse(&body))
}

fn parse(body: &[u8]) -> Received {
    let mut message: Value = match serde_json::from_slice(body) {
        Ok(message) => message,
        Err(error) => return Received::Malformed(Request::default(), format!("the message is not JSON: {error}")),
    };
    let arguments = message.get_mut("arguments").map(Value::take).filter(|it| !it.is_null()).unwrap_or(json!({}));
    let (seq, command) = (message["seq"].as_u64(), message["command"].as_str());
    let request = Request { seq: seq.unwrap_or(0), command: command.unwrap_or_default().to_owned(), arguments };
    if message["type"] == "request" && seq.is_some() && command.is_some() {
        Received::Request(request)
    } else {
        Received::Malformed(request, "a request needs a 'seq', the 'type' \"request\" and a 'command'".into())
    }
}

pub fn frame(message: &Value) -> String {
    let text = message.to_string();
    format!("Content-Length: {}\r\n\r\n{text}", text.len())
}
