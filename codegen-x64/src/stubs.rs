//! The code that all of an engine's functions share: the ways in from Rust and out to the runtime's hooks.
//!
//! A slow path calls its stub with every register live and the stack in any alignment, so the stub saves them all.

#![expect(clippy::useless_conversion, reason = "dynasm converts each register's number, whatever its type")]

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler, dynasm};
use perigord_codegen::Stub;
use perigord_graph::abi::ThreadLayout;

use crate::convention::{ARGUMENT_COUNT, C_PRESERVED, CALL_WORDS, REGISTERS, RSP, SCRATCH, THREAD};
use crate::unwind::{self, Frame};

type Assembler = VecAssembler<X64Relocation>;

const SAVED_BYTES: i32 = 2 * 8 * REGISTERS as i32;
/// Where the word that a slow path passes, or receives, is saved.
const SAVED_SCRATCH: i32 = 8 * SCRATCH as i32;

pub fn write<const N: usize>(thread: &ThreadLayout, stubs: [Stub; N]) -> (Vec<u8>, [usize; N]) {
    let mut code = Assembler::new(0);
    let offsets = stubs.map(|stub| {
        dynasm!(code ; .arch x64 ; .align 16);
        let offset = code.offset().0;
        match stub {
            Stub::Enter => enter(&mut code),
            Stub::Interpret(hook) => interpret(&mut code, thread, hook),
            Stub::Deoptimize(hook) => deoptimize(&mut code, thread, hook),
            Stub::Poll(hook) => poll(&mut code, thread, hook),
            Stub::Preserving(hook) => preserving(&mut code, hook),
        }
        offset
    });
    let frames = stubs.map(|stub| match stub {
        Stub::Enter => Frame::Entrance,
        Stub::Interpret(_) => Frame::Fixed(8),
        _ => Frame::Saved(SAVED_BYTES as u32),
    });
    let mut code = code.finalize().expect("the one label is bound once");
    unwind::append(&mut code, &offsets.into_iter().zip(frames).collect::<Vec<_>>());
    (code, offsets)
}

fn enter(code: &mut Assembler) {
    for register in C_PRESERVED {
        dynasm!(code ; .arch x64 ; push Rq(register));
    }
    dynasm!(code ; .arch x64
        ; push rax
        ; mov Rq(THREAD), rdi
        ; mov r11, rsi
        ; mov r14, rcx
        ; mov Rq(CALL_WORDS[0]), rdx
        ; mov Rq(ARGUMENT_COUNT), r8
    );
    for (offset, &register) in (0..).step_by(8).zip(&CALL_WORDS[1..]) {
        dynasm!(code ; .arch x64 ; mov Rq(register), [r14 + offset]);
    }
    dynasm!(code ; .arch x64 ; call r11 ; pop rcx);
    for register in C_PRESERVED.into_iter().rev() {
        dynasm!(code ; .arch x64 ; pop Rq(register));
    }
    dynasm!(code ; .arch x64 ; ret);
}

/// The hook returns straight to the caller, with the pair where both conventions put it.
fn interpret(code: &mut Assembler, thread: &ThreadLayout, hook: usize) {
    for (offset, &register) in (thread.arguments..).step_by(8).zip(&CALL_WORDS[1..]) {
        dynasm!(code ; .arch x64 ; mov [r15 + offset], Rq(register));
    }
    dynasm!(code ; .arch x64
        ; mov r11, [r15 + thread.frame]
        ; lea rcx, [rsp + 8]
        ; mov [r11 + thread.frame_exit], rcx
        ; mov rsi, Rq(CALL_WORDS[0])
        ; mov edx, Rd(ARGUMENT_COUNT)
        ; mov rdi, r15
        ; mov rax, QWORD hook as i64
        ; jmp rax
    );
}

fn deoptimize(code: &mut Assembler, thread: &ThreadLayout, hook: usize) {
    save(code);
    dynasm!(code ; .arch x64 ; ->saved_for_deoptimization:);
    call_with_registers(code, thread, hook);
    // The frame's size counts its return address, and so makes up for the site's, which lies above the saved words.
    dynasm!(code ; .arch x64
        ; mov rcx, [rbx + SAVED_SCRATCH]
        ; lea rsp, [rbx + rcx + SAVED_BYTES]
        ; ret
    );
}

fn poll(code: &mut Assembler, thread: &ThreadLayout, hook: usize) {
    save(code);
    call_with_registers(code, thread, hook);
    dynasm!(code ; .arch x64 ; test al, al ; jnz ->saved_for_deoptimization);
    restore(code);
}

fn preserving(code: &mut Assembler, hook: usize) {
    save(code);
    dynasm!(code ; .arch x64 ; mov rsi, r11);
    call(code, hook);
    dynasm!(code ; .arch x64 ; mov [rbx + SAVED_SCRATCH], rax);
    restore(code);
}

fn call_with_registers(code: &mut Assembler, thread: &ThreadLayout, hook: usize) {
    dynasm!(code ; .arch x64
        ; mov rax, [r15 + thread.frame]
        ; lea rcx, [rbx + SAVED_BYTES + 8]
        ; mov [rax + thread.frame_exit], rcx
        ; mov rsi, rbx
    );
    call(code, hook);
}

fn call(code: &mut Assembler, hook: usize) {
    dynasm!(code ; .arch x64 ; mov rdi, r15 ; mov rax, QWORD hook as i64 ; call rax);
}

/// Leaves the address of the saved registers in `rbx`, and the stack aligned for C.
fn save(code: &mut Assembler) {
    dynasm!(code ; .arch x64 ; sub rsp, SAVED_BYTES);
    for register in 0..REGISTERS {
        let offset = 8 * i32::from(register);
        dynasm!(code ; .arch x64
            ; mov [rsp + offset], Rq(register)
            ; movsd [rsp + offset + SAVED_BYTES / 2], Rx(register)
        );
    }
    dynasm!(code ; .arch x64 ; mov rbx, rsp ; and rsp, -16);
}

fn restore(code: &mut Assembler) {
    dynasm!(code ; .arch x64 ; mov rsp, rbx);
    for register in 0..REGISTERS {
        let offset = 8 * i32::from(register);
        dynasm!(code ; .arch x64 ; movsd Rx(register), [rsp + offset + SAVED_BYTES / 2]);
        if register != RSP {
            dynasm!(code ; .arch x64 ; mov Rq(register), [rsp + offset]);
        }
    }
    dynasm!(code ; .arch x64 ; add rsp, SAVED_BYTES ; ret);
}
