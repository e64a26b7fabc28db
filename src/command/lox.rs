//! Lox, as the command sees it.

use std::ffi::OsString;
use std::io::{self, BufWriter, IsTerminal};

use perigord_runtime::options::Options;
use perigord_runtime::source::Source;

use super::{Failure, Interpreter};
use crate::lox::{Error, Lox};

impl Interpreter for Lox {
    const NAME: &str = "perigord_lox";

    fn start(options: Options) -> Lox {
        // Standard output is written a line at a time, which suits only a terminal.
        if io::stdout().is_terminal() {
            Lox::new(options, crate::compiler(), io::stdout())
        } else {
            Lox::new(options, crate::compiler(), BufWriter::new(io::stdout()))
        }
    }

    /// Lox has no way to read them, and a `#!` script may be given some.
    fn set_arguments(&mut self, _arguments: &[OsString]) -> Result<(), String> {
        Ok(())
    }

    fn run(&mut self, source: &Source) -> Result<(), Failure> {
        Lox::run(self, source).map_err(failure)
    }

    fn run_entry(&mut self, source: &Source) -> Result<(), Failure> {
        self.run_entry_hearing_ctrl_c(source).map_err(failure)
    }
}

fn failure(error: Error) -> Failure {
    match error {
        Error::Runtime(message) => Failure::Runtime(message),
        Error::Stopped(stop) => Failure::Stopped(format!("perigord: {stop}")),
        _ if error.is_unfinished() => Failure::Unfinished(error.to_string()),
        _ => Failure::Static(error.to_string()),
    }
}
