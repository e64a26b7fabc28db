//! Lua's C API, as C code uses it. These tests need a C compiler, which `CC` may name.

#![cfg(all(c_api, target_os = "linux", feature = "command"))]

mod embedded;
mod functions;
mod installation;
mod modules;

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

perigord::export_c_api!();

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A folder to build and run in.
struct Workshop(TempDir);

impl Workshop {
    fn new() -> Self {
        Workshop(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path()).env_remove("LUA_PATH").env_remove("LUA_CPATH").env_remove("LUA_INIT");
        command
    }

    /// Under the emulator in `PERIGORD_RUNNER`, if there is one.
    fn perigord(&self) -> Command {
        let runner = std::env::var("PERIGORD_RUNNER").unwrap_or_default();
        let mut words = runner.split_whitespace().chain([env!("CARGO_BIN_EXE_perigord")]);
        let mut command = self.command(words.next().unwrap());
        command.args(words);
        command
    }

    /// Compiles a file of `c` with these flags. Perigord's headers serve unless the flags lead to others.
    fn compile(&self, source: &str, output: &str, flags: &[&str]) -> PathBuf {
        let mut cc = self.command(std::env::var("CC").unwrap_or("cc".to_owned()));
        cc.args([
            "-O1",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-pthread",
            "-o",
            output,
            &format!("{ROOT}/tests/c_api/c/{source}.c"),
        ]);
        printed(cc.args(flags).arg(format!("-I{ROOT}/capi/include")));
        self.path(output)
    }

    fn module(&self, source: &str, output: &str, flags: &[&str]) -> PathBuf {
        self.compile(source, output, &[&["-shared", "-fPIC"], flags].concat())
    }
}

/// The output of a command that must succeed.
#[track_caller]
fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
