//! The tools that put probes into a guest's code: the debugger and coverage, in three languages.

#![cfg(all(feature = "lua", feature = "lox", feature = "command"))]

mod adapter;
mod client;
mod coverage;
mod hosts;
mod languages;
