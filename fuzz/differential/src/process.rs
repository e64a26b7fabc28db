//! Runs a source in a process of its own, so that a crash, a hang or runaway memory is only another outcome.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::batch::{Language, Source};
use crate::modes::{Kind, Mode};

/// A process gets a second of processor time, and one more for this many programs. It needs a tenth of that.
const PROGRAMS_PER_SECOND: usize = 4;
/// Those seconds, 4 GB of data, 64 MB of output and no core file.
const LIMITS: &str = r#"ulimit -t "$0"; ulimit -d 4000000 2>/dev/null; ulimit -f 131072; ulimit -c 0; exec "$@""#;
/// For a process that waits for ever. It is long, because a busy machine must not look like a hang.
const MAX_WAIT: Duration = Duration::from_secs(1800);
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// These make the traces that the coverage report reads.
const TRACES: [&str; 2] = ["--engine.TraceCompilation", "--engine.CompilationStatistics"];
const LOX_RUNTIME_ERROR: i32 = 70;

/// The commands under test.
pub struct Commands {
    pub perigord: PathBuf,
    pub peer: Option<PathBuf>,
    /// Whether the command has `engine.StressProfiles`. The first release lacks it.
    pub stresses_profiles: bool,
}

impl Commands {
    pub fn new(perigord: PathBuf, peer: Option<PathBuf>) -> io::Result<Commands> {
        let folder = tempfile::tempdir()?;
        let empty = folder.path().join("empty.lox");
        fs::write(&empty, "")?;
        let mut probe = Command::new(&perigord);
        let probe = probe.arg("--engine.StressProfiles=1").arg(empty).env_remove("PERIGORD_OPTIONS").output()?;
        Ok(Commands { perigord, peer, stresses_profiles: probe.status.success() })
    }
}

pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    /// Standard error, without `trace`.
    pub stderr: String,
    pub trace: String,
}

impl Outcome {
    /// Whether it ended as a generated program does.
    pub fn is_orderly(&self, language: Language) -> bool {
        self.status.success() || language == Language::Lox && self.status.code() == Some(LOX_RUNTIME_ERROR)
    }

    /// Says how this departs from `expected`, if it does.
    pub fn difference(&self, expected: &Outcome, kind: Kind) -> Option<String> {
        if self.status != expected.status {
            return Some(format!("{}, not {}; {}", self.status, expected.status, self.complaint()));
        }
        let output = |text: &String| if kind == Kind::Peer { without_lines_of_divisions(text) } else { text.clone() };
        let streams =
            [("output", &output(&self.stdout), &output(&expected.stdout)), ("error", &self.stderr, &expected.stderr)];
        let (name, got, wanted) = streams.into_iter().find(|(_, got, wanted)| got != wanted)?;
        let same = got.split('\n').zip(wanted.split('\n')).take_while(|(a, b)| a == b).count();
        let line = |text: &str| text.split('\n').nth(same).map_or("missing".to_owned(), |line| format!("{line:.300?}"));
        Some(format!("{name} line {} is {}, not {}", same + 1, line(got), line(wanted)))
    }

    pub fn complaint(&self) -> String {
        format!("it said {:?}", self.stderr.lines().filter(|line| !line.is_empty()).take(2).collect::<Vec<_>>())
    }
}

pub struct Runner<'a> {
    pub commands: &'a Commands,
    folder: TempDir,
}

impl<'a> Runner<'a> {
    pub fn new(commands: &'a Commands) -> io::Result<Self> {
        Ok(Runner { commands, folder: tempfile::tempdir()? })
    }

    pub fn run(&self, source: &Source, mode: &Mode) -> io::Result<Outcome> {
        let path = |name: &str| self.folder.path().join(name);
        let script = format!("case.{}", source.language.extension());
        fs::write(path(&script), source.with_pause(mode.pause))?;
        let mut command = Command::new("sh");
        command.args(["-c", LIMITS, &(1 + source.starts.len().div_ceil(PROGRAMS_PER_SECOND)).to_string()]);
        match (mode.kind, &self.commands.peer) {
            (Kind::Peer, Some(peer)) => command.arg(peer).arg("-E"),
            _ => command.arg(&self.commands.perigord).args(mode.words()).args(TRACES),
        };
        command.arg(script).current_dir(self.folder.path()).env_remove("PERIGORD_OPTIONS");
        command.stdin(Stdio::null()).stdout(File::create(path("stdout"))?).stderr(File::create(path("stderr"))?);
        let (mut child, start) = (command.spawn()?, Instant::now());
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if start.elapsed() > MAX_WAIT => child.kill()?,
                None => {}
            }
            std::thread::sleep(POLL_INTERVAL);
        };
        // Each byte becomes a character of its own, so that no difference is lost in decoding.
        let read = |name| fs::read(path(name)).map(|bytes| bytes.into_iter().map(char::from).collect::<String>());
        let (stderr, trace) = split_trace(&read("stderr")?);
        Ok(Outcome { status, stdout: read("stdout")?, stderr, trace })
    }
}

/// PUC Lua 5.4.4, which Debian has, reports an integer division by zero on the line of some earlier operation.
fn without_lines_of_divisions(text: &str) -> String {
    let mut text = text.to_owned();
    for message in [": attempt to perform 'n%0'", ": attempt to divide by zero"] {
        let pieces: Vec<_> = text.split(message).map(|piece| piece.trim_end_matches(char::is_numeric)).collect();
        text = pieces.join(message);
    }
    text
}

/// An event of the trace starts with `engine:`, and goes on in indented lines.
fn split_trace(text: &str) -> (String, String) {
    let (mut rest, mut trace, mut is_trace) = (String::new(), String::new(), false);
    for line in text.split_inclusive('\n') {
        is_trace = line.starts_with("engine:") || is_trace && line.starts_with(' ');
        if is_trace { &mut trace } else { &mut rest }.push_str(line);
    }
    (rest, trace)
}
