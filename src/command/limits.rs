//! The sandbox and the limits, on the command line.

use std::time::Duration;

use bytesize::ByteSize;
use clap::{Arg, ArgAction, ArgMatches};
use perigord_runtime::Limits;
use perigord_runtime::options::{Grants, Options};

/// The status of a script that was stopped.
pub const STOPPED: u8 = 1;

pub fn arguments() -> [Arg; 4] {
    let limit = |name, help| Arg::new(name).long(name).help(help).help_heading("Sandbox");
    [
        limit(
            "sandbox",
            "Give the script no files, programs, debugging functions or binary code, and by default 10s and 512MiB",
        )
        .action(ArgAction::SetTrue),
        limit("time-limit", "Stop the script after this long, such as 500ms, 2s or none")
            .value_name("TIME")
            .value_parser(or_none(time)),
        limit("memory-limit", "Stop the script if it needs more, such as 64MiB or none")
            .value_name("SIZE")
            .value_parser(or_none(size)),
        limit("step-limit", "Stop the script after this many calls and passes of loops, or none")
            .value_name("N")
            .value_parser(or_none(steps)),
    ]
}

type Parsed<T> = Result<T, &'static str>;

fn or_none<T>(parse: fn(&str) -> Parsed<T>) -> impl Fn(&str) -> Parsed<Option<T>> + Clone {
    move |text| if text.eq_ignore_ascii_case("none") { Ok(None) } else { parse(text).map(Some) }
}

fn time(text: &str) -> Parsed<Duration> {
    let time = humantime::parse_duration(text).ok().filter(|time| !time.is_zero());
    time.ok_or("it takes a time above zero with its unit, such as 500ms, 2s or 1m, or none")
}

fn size(text: &str) -> Parsed<usize> {
    let bytes = text.parse::<ByteSize>().ok().and_then(|size| size.as_u64().try_into().ok()).filter(|&bytes| bytes > 0);
    bytes.ok_or("it takes a size above zero, such as 64MiB, 500kB or a number of bytes, or none")
}

fn steps(text: &str) -> Parsed<u64> {
    text.parse().ok().filter(|&steps| steps > 0).ok_or("it takes a whole number above zero, or none")
}

/// Time counts for Lua's whole session, so the default would end one in which a person `is_typing`.
pub fn apply(matches: &ArgMatches, options: &mut Options, is_typing: bool) {
    let mut default = Limits::default();
    if matches.get_flag("sandbox") {
        (options.grants, default) = (Grants::SANDBOX, Limits::SANDBOX);
    }
    options.limits.time = matches.get_one("time-limit").copied().unwrap_or(default.time.filter(|_| !is_typing));
    options.limits.memory = matches.get_one("memory-limit").copied().unwrap_or(default.memory);
    options.limits.steps = matches.get_one("step-limit").copied().unwrap_or(default.steps);
}

#[test]
fn a_sandbox_has_limits_unless_told_otherwise() {
    let limits = |words: &str| {
        let command = clap::Command::new("perigord").no_binary_name(true).args(arguments());
        let mut options = Options::default();
        apply(&command.get_matches_from(words.split_whitespace()), &mut options, false);
        (options.limits.time.map(|time| time.as_secs()), options.limits.memory.map(|bytes| bytes >> 20))
    };
    assert_eq!(limits("--step-limit=none"), (None, None));
    assert_eq!(limits("--sandbox"), (Some(10), Some(512)));
    assert_eq!(limits("--time-limit=none --sandbox"), (None, Some(512)));
    assert_eq!(limits("--sandbox --memory-limit=none --time-limit=1m"), (Some(60), None));
}
