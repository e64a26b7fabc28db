//! Tools that explain a run of any language: a debugger, coverage, a sampling profiler, a perf map, graphs and disassembly
//! as files, and a report.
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

#![deny(unsafe_code)]

mod blocks;
mod coverage;
mod debugger;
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

pub use crate::debugger::{Debugger, Launch};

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
    /// At exit, write the counts of lines, functions and branches here, in LCOV's format, and print a summary.
    pub coverage: Option<PathBuf>,
    /// Lets an editor stop the guest and look at it.
    pub debugger: Option<Debugger>,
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
        let Tools { inspect, cpu_profile, mut speedscope, mut report, mut coverage, debugger, perf_map, dump, script } =
            self;
        for path in speedscope.iter_mut().chain(&mut report).chain(&mut coverage) {
            // The guest may change the directory.
            *path = File::create(&path)
                .and_then(|_| std::path::absolute(&path))
                .map_err(|error| unwritable(path, &error))?;
        }
        if coverage.is_some() || report.is_some() {
            options.observe(move || coverage::Coverage::new(coverage.clone()));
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
        // It comes last, so that its client gets what the others print as they finish.
        debugger.into_iter().for_each(|debugger| debugger.attach(options));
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
