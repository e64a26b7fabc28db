//! The `perigord` command.

#![forbid(unsafe_code)]

fn main() -> std::process::ExitCode {
    perigord::command::bundled_main(std::env::args_os())
}
