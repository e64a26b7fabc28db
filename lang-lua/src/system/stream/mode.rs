//! The modes in which `fopen` and `popen` open a file.

use crate::system::descriptors::HAS_TEXT_MODE;

/// A mode of `fopen`.
#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub reads: bool,
    pub writes: bool,
    pub appends: bool,
    pub truncates: bool,
    pub(super) is_text: bool,
}

impl Mode {
    pub const READ: Self = Self { reads: true, writes: false, appends: false, truncates: false, is_text: true };
    pub const WRITE: Self = Self { reads: false, writes: true, truncates: true, ..Self::READ };
    pub(super) const BINARY_UPDATE: Self = Self { writes: true, is_text: false, ..Self::READ };

    pub fn parse(text: &[u8]) -> Option<Self> {
        let (kind, rest) = text.split_first()?;
        let (update, rest) = rest.strip_prefix(b"+").map_or((false, rest), |rest| (true, rest));
        let mode = match kind {
            b'r' => Self::READ,
            b'w' => Self::WRITE,
            b'a' => Self { appends: true, truncates: false, ..Self::WRITE },
            _ => return None,
        };
        let mode =
            Self { reads: mode.reads || update, writes: mode.writes || update, is_text: rest.is_empty(), ..mode };
        rest.iter().all(|&byte| byte == b'b').then_some(mode)
    }

    /// A mode of `popen`.
    pub fn of_pipe(text: &[u8]) -> Option<Self> {
        match text {
            b"r" | b"w" => Self::parse(text),
            b"rb" | b"wb" if HAS_TEXT_MODE => Self::parse(text),
            b"rt" | b"wt" if HAS_TEXT_MODE => Self::parse(&text[..1]),
            _ => None,
        }
    }
}
