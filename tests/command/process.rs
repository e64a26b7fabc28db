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

/// On Windows, Lua ends its lines as C does there.
pub fn text(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    if cfg!(windows) { text.replace("\r\n", "\n") } else { text.into_owned() }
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
        // Windows finds its libraries and its shell by these.
        command.envs(
            ["SystemRoot", "ComSpec", "PATH"]
                .into_iter()
                .filter(|_| cfg!(windows))
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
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
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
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
