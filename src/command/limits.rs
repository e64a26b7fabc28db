//! The sandbox and the limits, on the command line.

use std::time::Duration;

use bytesize::ByteSize;
use clap::{Arg, ArgAction, ArgMatches};
use perigord_runtime::options::{Libraries, Options};

/// The status of a script that was stopped.
pub const STOPPED: u8 = 1;

pub fn arguments() -> [Arg; 4] {
    let limit = |name, help| Arg::new(name).long(name).help(help).help_heading("Sandbox");
    [
        limit("sandbox", "Give the script no files, programs, debug library or binary chunks")
            .action(ArgAction::SetTrue),
        limit("time-limit", "Stop the script after this long, such as 500ms or 2s")
            .value_name("TIME")
            .value_parser(time),
        limit("memory-limit", "Stop the script if it needs more, such as 64MiB").value_name("SIZE").value_parser(size),
        limit("step-limit", "Stop the script after this many calls and passes of loops")
            .value_name("N")
            .value_parser(clap::value_parser!(u64).range(1..)),
    ]
}

fn time(text: &str) -> Result<Duration, &'static str> {
    let time = humantime::parse_duration(text).ok().filter(|time| !time.is_zero());
    time.ok_or("it takes a time above zero with its unit, such as 500ms, 2s or 1m")
}

fn size(text: &str) -> Result<usize, &'static str> {
    let bytes = text.parse::<ByteSize>().ok().and_then(|size| size.as_u64().try_into().ok()).filter(|&bytes| bytes > 0);
    bytes.ok_or("it takes a size above zero, such as 64MiB, 500kB or a number of bytes")
}

pub fn apply(matches: &ArgMatches, options: &mut Options) {
    if matches.get_flag("sandbox") {
        options.libraries = Libraries::SANDBOX;
    }
    options.limits.time = matches.get_one("time-limit").copied();
    options.limits.memory = matches.get_one("memory-limit").copied();
    options.limits.steps = matches.get_one("step-limit").copied();
}
