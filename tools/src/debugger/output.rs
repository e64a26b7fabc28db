//! What the process writes to its standard streams, as events.

use std::sync::Mutex;

use perigord_runtime::platform::redirect::Captured;
use perigord_runtime::source::without_cut_character;
use serde_json::json;

use super::link::{Link, lock};

/// As much as a pipe holds.
const CHUNK: usize = 64 << 10;

pub struct Output([Stream; 2]);

struct Stream {
    category: &'static str,
    pipe: Captured,
    /// The start of a character whose end has not come. The lock keeps the events in order.
    pending: Mutex<Vec<u8>>,
}

impl Stream {
    /// Returns whether more may come.
    fn forward(&self, link: &Link) -> bool {
        let mut bytes = lock(&self.pending);
        let kept = bytes.len();
        bytes.resize(kept + CHUNK, 0);
        let count = self.pipe.read_ready(&mut bytes[kept..]);
        bytes.truncate(kept + count.unwrap_or(0));
        let whole = without_cut_character(&bytes).len();
        if whole > 0 {
            link.event(
                "output",
                json!({"category": self.category, "output": String::from_utf8_lossy(&bytes[..whole])}),
            );
            bytes.drain(..whole);
        }
        count.is_some()
    }
}

impl Output {
    pub const STREAMS: usize = 2;

    pub fn new(printed: Captured, complained: Captured) -> Output {
        let stream = |category, pipe| Stream { category, pipe, pending: Mutex::default() };
        Output([stream("stdout", printed), stream("stderr", complained)])
    }

    /// Forwards one stream until it ends.
    pub fn follow(&self, index: usize, link: &Link) {
        // An error message follows what was printed before it.
        while self.0[..=index].iter().map(|stream| stream.forward(link)).fold(true, |_, is_open| is_open) {
            self.0[index].pipe.wait();
        }
    }

    pub fn drain(&self, link: &Link) {
        self.0.iter().for_each(|stream| _ = stream.forward(link));
    }
}
