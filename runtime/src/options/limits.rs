//! What a guest may spend.

use std::time::Duration;

/// What a guest may spend. Time and steps count for each call from the host, and memory for the whole engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Time on the clock.
    pub time: Option<Duration>,
    /// Bytes of live objects, stacks, syntax trees and compiled code.
    pub memory: Option<usize>,
    /// Calls of guest functions and passes of loops, which every tier counts alike.
    pub steps: Option<u64>,
}

impl Limits {
    /// What a sandbox has unless it is told otherwise: 10 s, and 512 MiB.
    pub const SANDBOX: Limits = Limits { time: Some(Duration::from_secs(10)), memory: Some(512 << 20), steps: None };
}
