//! Tools that explain a run of any language: a sampling profiler, a perf map, graphs and disassembly as files, and a
//! report that holds them all.
//!
//! Each is an [`Observer`](perigord_runtime::observe::Observer), so it needs nothing of the language or the compiler.
//!
//! ```no_run
//! use perigord_runtime::options::Options;
//! use perigord_tools::Tools;
//!
//! let (mut options, mut tools) = (Options::default(), Tools::default());
//! tools.report = Some("run.html".into());
//! tools.attach(&mut options)?;
//! // An engine that is made with `options` writes the report when it is dropped.
//! # Ok::<(), String>(())
//! ```

#![forbid(unsafe_code)]

mod blocks;
mod disassembly;
mod dump;
mod perf_map;
mod profiler;
mod report;
mod samples;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use perigord_runtime::Thread;
use perigord_runtime::inspect::{self, Inspector};
use perigord_runtime::observe::{Event, Observer};
use perigord_runtime::options::Options;
use perigord_runtime::source::Source;

/// Which tools to run. Their text goes to standard error, so that the guest's output stays its own.
#[derive(Default)]
#[non_exhaustive]
pub struct Tools {
    /// At exit, print each function's counts, deoptimizations and nodes.
    pub inspect: bool,
    /// At exit, print the functions and lines that took the most time.
    pub cpu_profile: bool,
    /// At exit, write the samples here, in speedscope's format.
    pub speedscope: Option<PathBuf>,
    /// At exit, write one HTML page here that explains the run.
    pub report: Option<PathBuf>,
    /// Name compiled code in `/tmp/perf-PID.map`, where `perf` looks.
    pub perf_map: bool,
    /// Write each compilation's graphs, for Graphviz, and its disassembly to this directory.
    pub dump: Option<PathBuf>,
    /// The script, for the report. Any other source is read from the file that its unit names.
    pub script: Option<Source>,
}

impl Tools {
    /// Adds the tools' observers to the options. A path that cannot be written is refused now, before a long run.
    pub fn attach(self, options: &mut Options) -> Result<(), String> {
        let Tools { inspect, cpu_profile, speedscope, report, perf_map, dump, script } = self;
        for path in speedscope.iter().chain(&report) {
            File::create(path).map_err(|error| unwritable(path, &error))?;
        }
        if inspect || report.is_some() {
            options.observe(Inspector::default);
        }
        if perf_map {
            let map = perf_map::PerfMap::create()?;
            options.observe(move || map.clone());
        }
        if let Some(directory) = dump {
            std::fs::create_dir_all(&directory).map_err(|error| unwritable(&directory, &error))?;
            options.observe(move || dump::Dump::new(directory.clone()));
        }
        if inspect {
            options.observe(|| PrintTrees);
        }
        if cpu_profile || speedscope.is_some() {
            options.observe(move || profiler::Profiler::new(cpu_profile, speedscope.clone()));
        }
        if let Some(path) = report {
            options.observe(move || report::Report::new(path.clone(), script.clone()));
        }
        Ok(())
    }
}

struct PrintTrees;

impl Observer for PrintTrees {
    fn observe(&self, thread: &Thread, event: &Event<'_>) {
        if let Event::Finished = event {
            print(&inspect::text(thread));
        }
    }
}

fn unwritable(path: &Path, error: &io::Error) -> String {
    format!("cannot write '{}': {error}", path.display())
}

/// Returns whether it could. A tool that fails says so, and leaves the guest's status alone.
fn save(path: &Path, content: &str) -> bool {
    std::fs::write(path, content).inspect_err(|error| print(&(unwritable(path, error) + "\n"))).is_ok()
}

/// If standard error fails, there is nowhere to say so.
fn print(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Guest text for a format that has a record on each line.
fn on_one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
