//! Unwind tables for Windows, by which its debuggers and its exceptions walk a stack. They are exact at each call, which is
//! where a walk meets generated code.

use crate::convention::{C_PRESERVED, RBX};

const VERSION: u8 = 1;
const HAS_HANDLER: u8 = 1 << 3;
const PUSH: u8 = 0;
const ALLOCATE_LARGE: u8 = 1;
const SET_FRAME_REGISTER: u8 = 3;
/// `mov ecx, FAST_FAIL_FATAL_APP_EXIT`, then `int 0x29`.
const ABORT: [u8; 8] = [0xb9, 7, 0, 0, 0, 0xcd, 0x29, 0xcc];

#[derive(Clone, Copy)]
pub enum Frame {
    /// So many bytes, with the return address.
    Fixed(u32),
    /// So many bytes, at the address in `rbx`.
    Saved(u32),
    /// That of the way in from Rust. An exception that gets there would leave an engine half unwound, so it ends the process.
    Entrance,
}

/// The operations that undo a frame, in order. Each starts with its offset in a prologue, for which 0 serves.
fn operations(frame: Frame) -> Vec<[u8; 2]> {
    let free =
        |bytes: u32| [[0, ALLOCATE_LARGE], (bytes as u16 / 8).to_le_bytes()].into_iter().filter(move |_| bytes > 0);
    match frame {
        Frame::Fixed(size) => free(size - 8).collect(),
        Frame::Saved(size) => [[0, SET_FRAME_REGISTER]].into_iter().chain(free(size)).collect(),
        Frame::Entrance => free(8).chain(C_PRESERVED.iter().rev().map(|register| [0, register << 4 | PUSH])).collect(),
    }
}

/// Ends code with its table, and then the number of its entries. Each function starts at an offset, and ends at the next.
pub fn append(code: &mut Vec<u8>, functions: &[(usize, Frame)]) {
    if !cfg!(windows) {
        return;
    }
    // A return address may be the very end of a function.
    code.resize((code.len() + 1).next_multiple_of(4), 0xcc);
    let (ends, mut table) = (functions.iter().skip(1).map(|function| function.0).chain([code.len()]), Vec::new());
    for (&(start, frame), end) in functions.iter().zip(ends) {
        table.extend([start, end, code.len()]);
        let (operations, is_entrance) = (operations(frame), matches!(frame, Frame::Entrance));
        let frame_register = if let Frame::Saved(_) = frame { RBX } else { 0 };
        code.extend([VERSION | if is_entrance { HAS_HANDLER } else { 0 }, 0, operations.len() as u8, frame_register]);
        code.extend(operations.as_flattened());
        code.resize(code.len().next_multiple_of(4), 0);
        if is_entrance {
            code.extend((code.len() as u32 + 4).to_le_bytes().into_iter().chain(ABORT));
        }
    }
    code.extend(table.into_iter().chain([functions.len()]).flat_map(|word| (word as u32).to_le_bytes()));
}
