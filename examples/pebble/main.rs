//! Pebble, the language of `docs/guide.md`. Try `cargo run --release --example pebble examples/pebble/orbit.pebble`.

#![deny(unsafe_code)]

mod language;

fn main() -> std::process::ExitCode {
    perigord::command::main::<language::Pebble>(std::env::args_os())
}
