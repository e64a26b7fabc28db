//! Runs the command in a directory of its own, and collects all that it did.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

/// Compile on the guest's thread, so that a run repeats, and treat a fault of the compiler as fatal.
pub const SYNC: &str = "--engine.BackgroundCompilation=false --engine.CompilationFailureAction=ExitVM";

pub struct Sandbox(pub TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    statistics: serde_json::Value,
}

impl Outcome {
    pub fn count(&self, name: &str) -> u64 {
        self.statistics[name].as_u64().unwrap_or_else(|| panic!("no count of {name}: {self:?}"))
    }

    pub fn summary(&self) -> (i32, &str, &str) {
        (self.status.unwrap_or_else(|| panic!("killed by a signal: {self:?}")), &self.stdout, &self.stderr)
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Sandbox(TempDir::new().unwrap())
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.0.path().join(name), contents).unwrap();
        self
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_perigord"));
        command.current_dir(self.0.path()).env_clear().env("HOME", self.0.path());
        if let Ok(input) = fs::File::open(self.0.path().join("stdin")) {
            command.stdin(input);
        }
        command
    }

    pub fn run(&self, words: &[&str]) -> Outcome {
        self.finish(self.command().args(words))
    }

    pub fn finish(&self, command: &mut Command) -> Outcome {
        let output = command.output().unwrap();
        let statistics = fs::read(self.0.path().join("statistics.json"));
        Outcome {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            statistics: statistics.map_or(serde_json::Value::Null, |json| serde_json::from_slice(&json).unwrap()),
        }
    }
}

/// Runs a Lox program with these options, and with statistics.
pub fn lox(options: &str, program: impl AsRef<[u8]>) -> Outcome {
    let words: Vec<_> =
        options.split_whitespace().chain(["--engine.StatisticsFile=statistics.json", "a.lox"]).collect();
    Sandbox::new().with("a.lox", program).run(&words)
}
