//! The `perigord` command.

#![forbid(unsafe_code)]

#[cfg(c_api)]
perigord::export_c_api!();

fn main() -> std::process::ExitCode {
    perigord::command::bundled_main(std::env::args_os())
}
