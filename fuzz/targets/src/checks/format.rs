//! `string.format` against the C library's `snprintf`, by which Lua defines it.

use std::ffi::{CString, c_char, c_int};

use super::lua::{Plain, call, check};

/// Longer than the longest conversion, `%99.99f` of the largest float.
const ROOM: usize = 512;

unsafe extern "C" {
    fn snprintf(buffer: *mut c_char, size: usize, format: *const c_char, ...) -> c_int;
}

/// The input is eight bytes, which serve as an integer, a float and a string, and then the format.
pub fn format(input: &[u8]) -> bool {
    let Some((&bytes, format)) = input.split_first_chunk() else { return false };
    let values =
        [Plain::Int(i64::from_le_bytes(bytes)), Plain::Float(f64::from_le_bytes(bytes)), Plain::Text(bytes.into())];
    check("check_literal", &[Plain::Text(input.into())]);
    let mut accepted = false;
    for value in values {
        check("check_literal", std::slice::from_ref(&value));
        let arguments = [Plain::Text(format.into()), value.clone(), value.clone(), value.clone(), Plain::Nil];
        let Ok(results) = call("format", &arguments) else { continue };
        accepted = true;
        if let Some(expected) = in_c(format, &value) {
            assert_eq!(results, [Plain::Text(expected)], "{} of {value:?}", format.escape_ascii());
        }
    }
    accepted
}

/// What C prints, if the format is a single conversion for the value's type.
fn in_c(format: &[u8], value: &Plain) -> Option<Vec<u8>> {
    let [b'%', modifiers @ .., letter] = format else { return None };
    // C leaves some of `%a` open, and Lua's follows glibc. The library on Windows departs from C, as in `%08.3d`.
    let is_open = cfg!(windows) || b"aA".contains(letter) && !cfg!(all(target_os = "linux", target_env = "gnu"));
    if is_open || !modifiers.iter().all(|byte| b"-+ #.0123456789".contains(byte)) {
        return None;
    }
    let size: &[u8] = if b"diuoxX".contains(letter) { b"ll" } else { b"" };
    let format = CString::new([b"%", modifiers, size, &[*letter]].concat()).ok()?;
    let mut out = vec![0u8; ROOM];
    let (buffer, format) = (out.as_mut_ptr().cast(), format.as_ptr());
    // SAFETY: the format has one conversion and no `*`, the argument has its type, and the buffer has `ROOM` bytes.
    let length = unsafe {
        match (letter, value) {
            (b'c', &Plain::Int(int)) => snprintf(buffer, ROOM, format, int as c_int),
            (_, &Plain::Int(int)) if !size.is_empty() => snprintf(buffer, ROOM, format, int),
            (b'a' | b'A' | b'e' | b'E' | b'f' | b'g' | b'G', &Plain::Float(float)) => {
                snprintf(buffer, ROOM, format, float)
            }
            (b's', Plain::Text(text)) => snprintf(buffer, ROOM, format, CString::new(&text[..]).ok()?.as_ptr()),
            _ => return None,
        }
    };
    Some(out[..usize::try_from(length).expect("C accepts what Lua does")].into())
}
