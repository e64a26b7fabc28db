//! The system's errors as those of C's library, which has fewer.

use std::fmt;
use std::io::{Error, ErrorKind};

pub const BAD_FILE: i32 = 9;
pub const NO_MEMORY: i32 = 12;
pub const TOO_MANY_FILES: i32 = 24;
pub const EXISTS: i32 = 17;
const INTERRUPTED: i32 = 4;
const INVALID: i32 = 22;

/// Each of C's numbers with its text, and the system's codes that it stands for.
const ERRORS: &[(i32, &str, &[i32])] = &[
    (0, "No error", &[]),
    (1, "Operation not permitted", &[]),
    (2, "No such file or directory", &[2, 3, 15, 18, 53, 67, 161, 206]),
    (3, "No such process", &[]),
    (INTERRUPTED, "Interrupted function call", &[995]),
    (5, "Input/output error", &[]),
    (6, "No such device or address", &[]),
    (7, "Arg list too long", &[]),
    (8, "Exec format error", &[]),
    (BAD_FILE, "Bad file descriptor", &[6]),
    (10, "No child processes", &[]),
    (11, "Resource temporarily unavailable", &[]),
    (NO_MEMORY, "Not enough space", &[8, 14, 1816]),
    (13, "Permission denied", &[5, 16, 19, 21, 32, 33, 65, 82, 108, 158, 167, 1314]),
    (14, "Bad address", &[]),
    (16, "Resource device", &[]),
    (EXISTS, "File exists", &[80, 183]),
    (18, "Improper link", &[17]),
    (19, "No such device", &[]),
    (20, "Not a directory", &[267]),
    (21, "Is a directory", &[]),
    (INVALID, "Invalid argument", &[]),
    (23, "Too many open files in system", &[]),
    (TOO_MANY_FILES, "Too many open files", &[4]),
    (25, "Inappropriate I/O control operation", &[]),
    (27, "File too large", &[]),
    (28, "No space left on device", &[39, 112]),
    (29, "Invalid seek", &[]),
    (30, "Read-only file system", &[]),
    (31, "Too many links", &[]),
    (32, "Broken pipe", &[109, 232]),
    (33, "Domain error", &[]),
    (34, "Result too large", &[]),
    (36, "Resource deadlock avoided", &[]),
    (38, "Filename too long", &[]),
    (39, "No locks available", &[]),
    (40, "Function not implemented", &[]),
    (41, "Directory not empty", &[145]),
    (42, "Illegal byte sequence", &[]),
];

#[derive(Debug)]
struct Errno(i32);

impl fmt::Display for Errno {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(ERRORS.iter().find(|error| error.0 == self.0).map_or("Unknown error", |error| error.1))
    }
}

impl std::error::Error for Errno {}

pub fn from_number(number: i32) -> Error {
    Error::other(Errno(number))
}

pub fn number(error: &Error) -> i32 {
    match (error.raw_os_error(), error.get_ref().and_then(|inner| inner.downcast_ref())) {
        (Some(code), _) => ERRORS.iter().find(|error| error.2.contains(&code)).map_or(INVALID, |error| error.0),
        (_, Some(&Errno(number))) => number,
        _ if error.kind() == ErrorKind::Interrupted => INTERRUPTED,
        _ if error.kind() == ErrorKind::InvalidInput => INVALID,
        _ => 0,
    }
}

pub fn describe(error: &Error) -> String {
    match number(error) {
        0 => error.to_string(),
        number => Errno(number).to_string(),
    }
}
