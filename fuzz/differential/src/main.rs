//! Differential fuzzing: a generated program must print the same however it is run.
//!
//! Seeds go in; small programs that show a difference, and a report of what was reached, come out. This crate links
//! nothing of Perigord. It drives the `perigord` command.

#![forbid(unsafe_code)]

mod batch;
mod campaign;
mod coverage;
mod generate;
mod grammar;
mod modes;
mod process;
mod shrink;
#[cfg(test)]
mod tests;
mod tree;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, io};

use clap::{ArgMatches, Command, arg, value_parser};

use crate::batch::{Batch, Plan};
use crate::campaign::Campaign;
use crate::process::Commands;

/// Seeds and counts stay below this, so that a seed is an integer in both languages.
const MAX_SEED: u64 = 1 << 52;

fn interface() -> Command {
    let number = |least| value_parser!(u64).range(least..MAX_SEED);
    let path = || value_parser!(PathBuf);
    Command::new("differential").about("Runs generated programs in every mode, and shrinks each difference").args([
        arg!(--bin <PATH> "The command under test").value_parser(path()).default_value("target/release/perigord"),
        arg!(--lua <PATH> "PUC Lua 5.4 [default: lua5.4, if it is installed]").value_parser(path()),
        arg!(--"no-lua" "Do not compare with PUC Lua").conflicts_with("lua"),
        arg!(--seed <N> "The first seed").value_parser(number(0)).default_value("0"),
        arg!(--programs <N> "How many seeds to run [default: 1000, or no limit with --minutes]")
            .value_parser(number(1)),
        arg!(--only <PLAN> "Skip the seeds of every other plan").value_parser(Plan::ALL.map(Plan::name)),
        arg!(--minutes <N> "Start no batch after this time").value_parser(number(1)),
        arg!(--jobs <N> "Batches to run at a time [default: one for each core]")
            .value_parser(value_parser!(u8).range(1..)),
        arg!(--"max-differences" <N> "Stop after this many").value_parser(number(1)).default_value("10"),
        arg!(--findings <FOLDER> "Where shrunk programs go").value_parser(path()).default_value("target/findings"),
        arg!(--print "Print the program of --seed, and run nothing"),
    ])
}

/// The absolute path of a command, which is searched for if it is a bare name.
fn locate(command: &Path) -> io::Result<PathBuf> {
    let folders = env::var_os("PATH").filter(|_| command.components().count() == 1).unwrap_or_default();
    let mut places = env::split_paths(&folders).map(|folder| folder.join(command)).chain([command.to_owned()]);
    let found = places.find(|place| place.is_file());
    std::path::absolute(found.ok_or_else(|| io::Error::other(format!("there is no command {}", command.display())))?)
}

/// Returns whether all is well.
fn run(matches: &ArgMatches) -> io::Result<bool> {
    let number = |name| matches.get_one::<u64>(name).copied();
    let path = |name| matches.get_one::<PathBuf>(name).cloned();
    let seed = number("seed").unwrap_or_default();
    if matches.get_flag("print") {
        print!("{}", Batch::generate(seed..seed + 1).source().text);
        return Ok(true);
    }
    let peer = match path("lua") {
        Some(lua) => Some(locate(&lua)?),
        None => locate(Path::new("lua5.4")).ok().filter(|_| !matches.get_flag("no-lua")),
    };
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let campaign = Campaign {
        commands: Commands::new(locate(&path("bin").unwrap_or_default())?, peer)?,
        only: Plan::ALL.into_iter().find(|plan| matches.get_one::<String>("only").is_some_and(|it| it == plan.name())),
        seeds: seed..seed + number("programs").unwrap_or(number("minutes").map_or(1000, |_| MAX_SEED)),
        time_limit: number("minutes").map(|minutes| Duration::from_secs(minutes * 60)),
        max_differences: number("max-differences").unwrap_or_default(),
        jobs: matches.get_one::<u8>("jobs").map_or_else(cores, |&jobs| jobs.into()),
        findings: path("findings").unwrap_or_default(),
    };
    if !campaign.commands.stresses_profiles {
        println!("the command has no engine.StressProfiles, so that mode is left out");
    }
    let tally = campaign.run()?;
    let (lua, lox) = (tally.coverage.lua_programs, tally.coverage.lox_programs);
    println!("{}", tally.coverage);
    println!("seeds {seed}..{}: {lua} Lua and {lox} Lox programs, {} differences", tally.next, tally.differences);
    if tally.differences == 0 && !tally.coverage.has_compiled() {
        return Err(io::Error::other("no program was compiled, so the compiler was not tested"));
    }
    Ok(tally.differences == 0)
}

fn main() -> ExitCode {
    match run(&interface().get_matches()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("differential: {error}");
            ExitCode::from(2)
        }
    }
}
