//! `lua54.dll`. A module on Windows names the library that its imports come from, but the API is in the program, whatever
//! that is called. So each function here jumps to the program's.

#![cfg(windows)]

#[macro_use]
#[path = "../src/names.rs"]
mod names;

use std::ffi::c_void;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};

const PROCESS_ATTACH: u32 = 1;

macro_rules! forward {
    ($($name:ident)*) => {
        $(
            #[allow(non_snake_case)]
            mod $name {
                pub static TARGET: super::AtomicUsize = super::AtomicUsize::new(0);

                #[unsafe(naked)]
                #[unsafe(no_mangle)]
                extern "C" fn $name() {
                    std::arch::naked_asm!("jmp qword ptr [rip + {}]", sym TARGET)
                }
            }
        )*

        static TARGETS: &[(&str, &AtomicUsize)] = &[$((concat!(stringify!($name), "\0"), &$name::TARGET)),*];
    };
}

macro_rules! forward_all {
    ($($name:ident)*) => { forward!(lua_newstate luaL_newstate $($name)*); };
}

with_names!(forward_all);

/// The program tells this library from PUC Lua's by it.
#[unsafe(no_mangle)]
extern "C" fn perigord_forwards() {}

/// The library refuses to load into a program that lacks the API.
#[unsafe(no_mangle)]
extern "system" fn DllMain(_library: *mut c_void, reason: u32, _reserved: *mut c_void) -> i32 {
    let bind = |(name, target): &(&str, &AtomicUsize)| {
        // SAFETY: the name ends with a zero.
        let function = unsafe { GetProcAddress(GetModuleHandleW(std::ptr::null()), name.as_ptr()) };
        function.map(|function| target.store(function as usize, Relaxed)).is_some()
    };
    (reason != PROCESS_ATTACH || TARGETS.iter().all(bind)).into()
}
