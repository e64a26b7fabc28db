//! Times each program in `benches/programs`, interpreted and compiled, from a cold start.
//!
//! `cargo bench -- NAME` runs only the programs whose names contain NAME.

use std::process::Command;
use std::time::{Duration, Instant};

/// Noise only ever adds time, so the best of these runs is reported.
const RUNS: usize = 3;

/// The best time, and what the program printed.
fn measure(program: &std::path::Path, compilation: bool) -> (Duration, Vec<u8>) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_perigord"));
    command.arg(format!("--engine.Compilation={compilation}")).arg(program);
    let runs = (0..RUNS).map(|_| {
        let started = Instant::now();
        let output = command.output().expect("the command is built");
        assert!(output.status.success(), "{}: {}", program.display(), String::from_utf8_lossy(&output.stderr));
        (started.elapsed(), output.stdout)
    });
    runs.min().expect("there is a run")
}

fn main() -> std::io::Result<()> {
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let entries = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/programs"))?;
    let mut programs = entries.collect::<Result<Vec<_>, _>>()?;
    programs.retain(|program| program.file_name().to_string_lossy().contains(&wanted));
    programs.sort_by_key(std::fs::DirEntry::file_name);

    println!("{:<24}{:>14}{:>12}{:>10}", "program", "interpreted", "compiled", "speedup");
    let mut logarithms = 0.0;
    for program in &programs {
        let [(interpreted, expected), (compiled, printed)] = [false, true].map(|on| measure(&program.path(), on));
        let (name, speedup) = (program.file_name(), interpreted.div_duration_f64(compiled));
        assert_eq!(printed, expected, "{} prints something else when compiled", name.display());
        println!("{:<24}{interpreted:>14.0?}{compiled:>12.0?}{speedup:>9.1}x", name.to_string_lossy());
        logarithms += speedup.ln();
    }
    if !programs.is_empty() {
        println!("{:<50}{:>9.1}x", "geometric mean", (logarithms / programs.len() as f64).exp());
    }
    Ok(())
}
