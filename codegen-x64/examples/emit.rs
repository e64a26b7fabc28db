//! Compiles graphs from their text form, to read the code or to time the back end.
//!
//! `cargo run --release -p perigord-codegen-x64 --example emit FILE…` writes each FILE's code to `FILE.bin`, for
//! `objdump -D -b binary -mi386:x86-64 -Mintel`.

#[cfg(all(target_arch = "x86_64", unix))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use std::time::{Duration, Instant};

    use perigord_graph::Graph;
    use perigord_graph::abi::{Effort, Hooks, NEAR_ARGUMENTS, Pair, ThreadLayout};

    /// The best of this many runs is reported.
    const RUNS: usize = 20;

    // The code is never run, so the hooks need only their signatures.
    perigord_graph::host_function! {
        fn sized<T: Default>(_: usize, _: usize) -> T {
            T::default()
        }
    }
    perigord_graph::host_function! {
        fn poll(_: usize, _: *const u64) -> bool {
            false
        }
    }
    perigord_graph::host_function! {
        fn deoptimize(_: usize, _: *const u64) -> Pair {
            Pair { tag: 0, payload: 0 }
        }
    }
    perigord_graph::host_function! {
        fn interpret(_: usize, _: usize, _: usize) -> Pair {
            Pair { tag: 0, payload: 0 }
        }
    }

    let thread = ThreadLayout {
        address: 0,
        size: 40 + 16 * NEAR_ARGUMENTS,
        allocation_cursor: 0,
        allocation_limit: 8,
        poll_limit: 16,
        frame: 24,
        frame_exit: 0,
        stress_countdown: 32,
        arguments: 40,
        far_arguments: 0x1000,
    };
    let hooks = Hooks { allocate: sized, charge: sized, remember: sized, poll, deoptimize, interpret };
    let emitter = perigord_codegen_x64::code_space(thread, hooks, false)?.emitter();
    for path in std::env::args().skip(1) {
        // A dump begins with a comment that names the function.
        let text = std::fs::read_to_string(&path)?;
        let graph: Graph =
            text.split_inclusive('\n').filter(|line| !line.starts_with(';')).collect::<String>().parse()?;
        let mut best = Duration::MAX;
        for _ in 0..RUNS {
            let start = Instant::now();
            emitter.emit(&graph, Effort::Thorough)?;
            best = best.min(start.elapsed());
        }
        let (code, nodes) = (emitter.emit(&graph, Effort::Thorough)?, graph.node_count());
        let each = best / nodes.max(1) as u32;
        println!(
            "{path}: {nodes} nodes, {} sites, {} bytes, {best:.1?}, {each:.1?} a node",
            code.sites.len(),
            code.bytes.len()
        );
        std::fs::write(format!("{path}.bin"), code.bytes)?;
    }
    Ok(())
}

#[cfg(not(all(target_arch = "x86_64", unix)))]
fn main() {
    eprintln!("this example needs an x86-64 Unix");
}
