//! The C API of Lua 5.4, with the binary interface of PUC Lua.
//!
//! A `lua_State` is a [`state::State`]: a heap object beside a coroutine, whose `stack` holds the values of that coroutine's C
//! functions. `world` is what the states of one engine share. `calling` runs C code, and `entering` comes back from it into
//! Lua. `functions` has the API itself, and `exports` gives those functions their C names.
//!
//! Rust code here never unwinds and is never jumped over. A function of the API that must not return gives a
//! [`calling::Leaving`], and only its outermost frame jumps, over C frames alone, to where that C code was called.
//!
//! The functions are safe to Rust since only C can make their arguments. What the manual asks of a caller is not checked,
//! except where that is free: an index that is out of range reads as no value, and the stack grows as it is needed.
//!
//! This crate is a part of `perigord`, and has no stable API of its own.

#![doc(hidden)]
#![cfg(any(
    all(any(target_os = "linux", target_os = "macos"), any(target_arch = "x86_64", target_arch = "aarch64")),
    windows
))]

mod allocator;
mod calling;
mod entering;
mod exports;
mod files;
pub mod functions;
mod hooks;
mod linker;
#[cfg_attr(all(target_arch = "x86_64", unix), path = "machine/sysv.rs")]
#[cfg_attr(windows, path = "machine/windows.rs")]
#[cfg_attr(target_arch = "aarch64", path = "machine/a64.rs")]
mod machine;
mod names;
mod stack;
mod state;
#[cfg_attr(unix, path = "system/unix.rs")]
#[cfg_attr(windows, path = "system/windows.rs")]
mod system;
mod types;
mod world;

pub use functions::lifetime::Setup;
pub use linker::{allow_modules, link};
