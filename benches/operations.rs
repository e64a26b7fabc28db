//! Looks for cliffs: times each of Lua's operators and library functions on unfriendly data, at two sizes, beside `lua5.4`.
//!
//! `cargo bench --bench operations -- NAME` runs only the cases whose names contain NAME. The cases are in
//! `benches/operations`. Each runs in a process of its own, and its speed is by processor time, the compiler's included.

use std::io;
use std::process::Command;

const PEER: &str = "lua5.4";
const SIZES: [&str; 2] = ["100", "100000"];
/// A case with less of the peer's speed is marked.
const CLIFF: f64 = 0.7;

fn run(command: &str, arguments: &[&str]) -> io::Result<String> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/operations/run.lua");
    let output = Command::new(command).arg(script).args(arguments).output()?;
    assert!(output.status.success(), "{command} {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The rounds per second, and the result.
fn measure(command: &str, case: &str, size: &str) -> io::Result<(f64, String)> {
    let printed = run(command, &[case, size])?;
    let (speed, result) = printed.split_once('\n').ok_or(io::ErrorKind::InvalidData)?;
    Ok((speed.parse().map_err(io::Error::other)?, result.to_owned()))
}

fn main() -> io::Result<()> {
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let perigord = env!("CARGO_BIN_EXE_perigord");
    println!("{:<36}{:>10}{:>10}", format!("speed over {PEER}"), SIZES[0], SIZES[1]);
    for case in run(perigord, &[])?.lines().filter(|case| case.contains(&wanted)) {
        let mut ratios = [0.0; SIZES.len()];
        for (size, ratio) in SIZES.into_iter().zip(&mut ratios) {
            let ((speed, result), (peers_speed, expected)) =
                (measure(perigord, case, size)?, measure(PEER, case, size)?);
            assert_eq!(result, expected, "{case} at {size}");
            *ratio = speed / peers_speed;
        }
        let mark = if ratios.iter().any(|&ratio| ratio < CLIFF) { "  cliff" } else { "" };
        println!("{case:<36}{:>9.2}x{:>9.2}x{mark}", ratios[0], ratios[1]);
    }
    Ok(())
}
