//! `perf` cannot name code that is in no file, unless the process lists it in a file that is named after its id.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use perigord_runtime::Thread;
use perigord_runtime::observe::{Event, Observer};

use crate::{on_one_line, unwritable};

/// All the engines of a process share the file.
#[derive(Clone)]
pub struct PerfMap(Arc<File>);

impl PerfMap {
    pub fn create() -> Result<PerfMap, String> {
        let path = PathBuf::from(format!("/tmp/perf-{}.map", std::process::id()));
        // Anyone can put a link in that directory, so the file is made afresh and never followed.
        let _ = std::fs::remove_file(&path);
        let file = File::options().append(true).create_new(true).open(&path);
        file.map(|file| PerfMap(Arc::new(file))).map_err(|error| unwritable(&path, &error))
    }
}

impl Observer for PerfMap {
    fn observe(&self, _: &Thread, event: &Event<'_>) {
        if let Event::Installed(compilation, code) = event {
            let line = format!("{:x} {:x} {}\n", code.address, code.bytes.len(), on_one_line(&compilation.name));
            // A lost line only leaves one piece of code unnamed.
            let _ = (&*self.0).write_all(line.as_bytes());
        }
    }
}
