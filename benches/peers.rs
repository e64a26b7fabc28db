//! Times the everyday jobs in `benches/short` and then the long runs in `benches/lua` beside `lua5.4` and `luajit`, whole
//! process, taking turns within one run.
//!
//! `cargo bench --bench peers -- NAME` runs only the programs whose names contain NAME. A peer that is not installed is
//! left out.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

const PEERS: [&str; 2] = ["lua5.4", "luajit"];
/// Each folder of `benches`, with its rounds. A short job needs more, since one hiccup is much of its time.
const SETS: [(&str, usize); 2] = [("short", 11), ("lua", 3)];

/// The time, and what the program printed.
fn run(command: &str, program: &Path) -> std::io::Result<(Duration, Vec<u8>)> {
    let started = Instant::now();
    let output = Command::new(command).arg(program).output()?;
    assert!(output.status.success(), "{command} {}: {}", program.display(), String::from_utf8_lossy(&output.stderr));
    Ok((started.elapsed(), output.stdout))
}

/// The median time of each command. All must print the same.
fn race(commands: &[&str], program: &Path, rounds: usize) -> std::io::Result<Vec<Duration>> {
    let mut times = vec![Vec::new(); commands.len()];
    let mut expected = None;
    for _ in 0..rounds {
        for (command, times) in commands.iter().zip(&mut times) {
            let (time, printed) = run(command, program)?;
            assert_eq!(expected.get_or_insert_with(|| printed.clone()), &printed, "{command} {}", program.display());
            times.push(time);
        }
    }
    times.iter_mut().for_each(|times| times.sort());
    Ok(times.iter().map(|times| times[rounds / 2]).collect())
}

/// Prints the table of one set, unless it has no program that is wanted.
fn compare(commands: &[&str], set: &str, rounds: usize, wanted: &str) -> std::io::Result<()> {
    let directory = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches").join(set))?;
    let mut names = directory.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    names.retain(|path| path.file_name().is_some_and(|name| name.to_string_lossy().contains(wanted)));
    if names.is_empty() {
        return Ok(());
    }
    names.sort();

    let columns = |cells: Vec<String>| cells.iter().map(|cell| format!("{cell:>10}")).collect::<String>();
    println!(
        "{:<20}{:>10}{}",
        format!("benches/{set}"),
        "perigord",
        columns(commands[1..].iter().map(ToString::to_string).collect())
    );
    let mut products = vec![1.0; commands.len() - 1];
    for program in &names {
        let times = race(commands, program, rounds)?;
        let ratios: Vec<_> = times[1..].iter().map(|time| time.div_duration_f64(times[0])).collect();
        products.iter_mut().zip(&ratios).for_each(|(product, ratio)| *product *= ratio);
        let name = program.file_stem().unwrap_or_default().to_string_lossy();
        println!(
            "{name:<20}{:>10.2?}{}",
            times[0],
            columns(ratios.iter().map(|ratio| format!("{ratio:.2}x")).collect())
        );
    }
    let means = products.iter().map(|product| format!("{:.2}x", product.powf(1.0 / names.len() as f64)));
    println!("{:<30}{}\n", "geometric mean", columns(means.collect()));
    Ok(())
}

fn main() -> std::io::Result<()> {
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let installed = PEERS.into_iter().filter(|peer| Command::new(peer).arg("-v").output().is_ok());
    let commands: Vec<_> = [env!("CARGO_BIN_EXE_perigord")].into_iter().chain(installed).collect();
    SETS.into_iter().try_for_each(|(set, rounds)| compare(&commands, set, rounds, &wanted))
}
