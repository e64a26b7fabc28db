//! What each platform's `take_standard_streams` gives.

use std::fs::File;
use std::io::PipeReader;

/// What the standard streams were, and what is written to them now.
pub struct Taken {
    pub input: File,
    pub output: File,
    pub printed: Captured,
    pub complained: Captured,
}

/// What the process and its children write to one stream.
pub struct Captured(pub(super) PipeReader);
