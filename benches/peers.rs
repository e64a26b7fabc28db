//! Times each program in `benches/lua` beside `lua5.4` and `luajit`, whole process, taking turns within one run.
//!
//! `cargo bench --bench peers -- NAME` runs only the programs whose names contain NAME. A peer that is not installed is
//! left out.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

const PEERS: [&str; 2] = ["lua5.4", "luajit"];
const ROUNDS: usize = 3;

/// The time, and what the program printed.
fn run(command: &str, program: &Path) -> std::io::Result<(Duration, Vec<u8>)> {
    let started = Instant::now();
    let output = Command::new(command).arg(program).output()?;
    assert!(output.status.success(), "{command} {}: {}", program.display(), String::from_utf8_lossy(&output.stderr));
    Ok((started.elapsed(), output.stdout))
}

/// The median time of each command. All must print the same.
fn race(commands: &[&str], program: &Path) -> std::io::Result<Vec<Duration>> {
    let mut times = vec![Vec::new(); commands.len()];
    let mut expected = None;
    for _ in 0..ROUNDS {
        for (command, times) in commands.iter().zip(&mut times) {
            let (time, printed) = run(command, program)?;
            assert_eq!(expected.get_or_insert_with(|| printed.clone()), &printed, "{command} {}", program.display());
            times.push(time);
        }
    }
    times.iter_mut().for_each(|times| times.sort());
    Ok(times.iter().map(|times| times[ROUNDS / 2]).collect())
}

fn main() -> std::io::Result<()> {
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let installed = PEERS.into_iter().filter(|peer| Command::new(peer).arg("-v").output().is_ok());
    let commands: Vec<_> = [env!("CARGO_BIN_EXE_perigord")].into_iter().chain(installed).collect();
    let directory = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/lua"))?;
    let mut names = directory.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    names.retain(|path| path.file_name().is_some_and(|name| name.to_string_lossy().contains(&wanted)));
    names.sort();

    let columns = |cells: Vec<String>| cells.iter().map(|cell| format!("{cell:>10}")).collect::<String>();
    println!("{:<20}{:>10}{}", "program", "perigord", columns(commands[1..].iter().map(ToString::to_string).collect()));
    let mut products = vec![1.0; commands.len() - 1];
    for program in &names {
        let times = race(&commands, program)?;
        let ratios: Vec<_> = times[1..].iter().map(|time| time.div_duration_f64(times[0])).collect();
        products.iter_mut().zip(&ratios).for_each(|(product, ratio)| *product *= ratio);
        let name = program.file_stem().unwrap_or_default().to_string_lossy();
        println!(
            "{name:<20}{:>10.2?}{}",
            times[0],
            columns(ratios.iter().map(|ratio| format!("{ratio:.2}x")).collect())
        );
    }
    let means = products.iter().map(|product| format!("{:.2}x", product.powf(1.0 / names.len().max(1) as f64)));
    println!("{:<30}{}", "geometric mean", columns(means.collect()));
    Ok(())
}
