//! Programs at the limits of depth and size, and programs that run for long.
//!
//! The tests of stacks are hardest to pass with `--release`, where the red zone is smallest, and with
//! `CARGO_PROFILE_DEV_OPT_LEVEL=0`, where frames are largest.

use std::collections::HashSet;

use crate::process::{SYNC, Sandbox, lox};

const EAGER: &str = "--engine.FirstTierCompilationThreshold=2 --engine.LastTierCompilationThreshold=6 \
                     --engine.OSRCompilationThreshold=20";

#[cfg(feature = "lua")]
fn lua(options: &str, script: &str, arguments: &[&str]) -> crate::process::Outcome {
    let words = options.split_whitespace().chain(["a.lua"]).chain(arguments.iter().copied());
    Sandbox::new().with("a.lua", script).run(&words.collect::<Vec<_>>())
}

#[cfg(feature = "lua")]
#[test]
fn the_deepest_lua_runs_at_the_edge_of_a_stack() {
    for options in ["--engine.Compilation=false", &format!("{SYNC} {EAGER} --engine.StressDeopt=3")] {
        let outcome = lua(options, include_str!("limits/stack_edges.lua"), &["400", "50"]);
        assert_eq!(outcome.summary(), (0, "", ""), "{options}");
    }
}

#[test]
fn the_deepest_lox_runs_all_the_way_to_a_stack_overflow() {
    let nested = format!("{}a{}", "f(".repeat(190), ").b().b()".repeat(190));
    let program = format!(
        "class A {{ b() {{ return this; }} }} var a = A(); fun f(x) {{ return x; }} fun tall() {{ return {nested}; }}
         var due = 0;
         fun descend() {{ due = due - 1; if (due < 0) {{ due = 150; tall(); }} descend(); }}
         descend();"
    );
    let outcome = lox("--engine.Compilation=false", program);
    assert_eq!((outcome.status, outcome.stderr.lines().next()), (Some(70), Some("Stack overflow.")));
}

#[cfg(feature = "lua")]
#[test]
fn loading_and_dropping_code_leaves_nothing_behind() {
    let outcome = lua(&format!("{SYNC} {EAGER} --engine.TraceCompilation"), include_str!("limits/flat.lua"), &[]);
    let sizes: Vec<usize> = outcome.stdout.lines().map(|line| line.parse().unwrap()).collect();
    // Shapes are on the heap, and the smallest takes more than this.
    assert!(sizes.len() == 4 && sizes[3] < sizes[1] + 200, "{sizes:?}");

    let address = |line: &str| usize::from_str_radix(line.split_once(" bytes at 0x")?.1.split_once(',')?.0, 16).ok();
    let pages: Vec<_> = outcome.stderr.lines().filter_map(address).map(|address| address / 4096).collect();
    let count = |pages: &[usize]| pages.iter().collect::<HashSet<_>>().len();
    let (first_round, all_rounds) = (count(&pages[..pages.len() / 4]), count(&pages));
    assert!(pages.len() >= 80 && all_rounds < 2 * first_round, "{first_round} pages of code became {all_rounds}");
}

/// This would take many minutes if anything in it were quadratic.
#[cfg(feature = "lua")]
#[test]
fn large_tables_take_linear_time() {
    let outcome = lua(SYNC, include_str!("limits/linear.lua"), &[]);
    assert_eq!(outcome.summary(), (0, "", ""));
}

#[cfg(feature = "lua")]
#[test]
fn a_function_beyond_the_largest_graph_stays_interpreted() {
    let script = "local f = load('local a = ... ' .. ('if a < 0 then return end a = a + 1 '):rep(1500) .. 'return a')
                  for i = 1, 20 do assert(f(i) == i + 1500) end
                  print(f(-1))";
    for (limit, bailouts) in [(150_000, 0), (1000, 1)] {
        let limit = format!("--compiler.MaximumGraalGraphSize={limit} --engine.StatisticsFile=statistics.json");
        let outcome = lua(&format!("{SYNC} --engine.FirstTierCompilationThreshold=5 {limit}"), script, &[]);
        assert_eq!((outcome.summary(), outcome.count("bailouts")), ((0, "\n", ""), bailouts));
    }
}

#[cfg(feature = "lua")]
#[test]
fn the_pause_spaces_full_collections() {
    let script = "collectgarbage('incremental', tonumber(arg[1]))
                  local live = ('x'):rep(8e6)
                  for i = 1, 1e4 do live = #('y'):rep(1e4 + i % 2) > 0 and live end";
    let [eager, usual, lazy] = ["120", "200", "600"].map(|pause| {
        lua("--engine.Compilation=false --engine.StatisticsFile=statistics.json", script, &[pause])
            .count("gc_collections")
    });
    assert!(eager > 3 * usual && usual > 2 * lazy, "{eager}, {usual} and {lazy} collections");
}

/// PUC Lua passes this too.
#[cfg(all(feature = "lua", target_os = "linux"))]
#[test]
fn a_full_disk_is_reported_by_the_call_that_writes() {
    assert_eq!(lua("", include_str!("limits/full_disk.lua"), &[]).summary(), (0, "", ""));
}

/// The limit also stops a guest whose blocks, with their holes, take twice as much.
#[cfg(feature = "lua")]
#[test]
fn a_cache_stays_near_its_live_size() {
    for sizes in [["100", "100"], ["1000", "1000"], ["1900", "1900"], ["100", "2000"], ["100", "100000"]] {
        let outcome = lua("--memory-limit=12MiB", include_str!("limits/cache.lua"), &sizes);
        assert_eq!(outcome.summary(), (0, "", ""), "{sizes:?}");
    }
}

#[cfg(feature = "lua")]
#[test]
fn data_takes_little_more_than_its_tables() {
    let script = "local chunk = assert(load('return {' .. arg[1]:rep(tonumber(arg[2])) .. '}'))
                  print(#chunk(), #load(string.dump(chunk, true))())";
    for (item, count) in [("-1,", 200_000), ("'a',", 200_000), ("{x = 1.5, {true}},", 10_000), ("{arg},", 5_000)] {
        let outcome = lua("--memory-limit=8MiB", script, &[item, &count.to_string()]);
        assert_eq!(outcome.summary(), (0, &*format!("{count}\t{count}\n"), ""), "{item}");
    }
}

#[cfg(feature = "lua")]
#[test]
fn chunks_that_run_once_die_young() {
    let script = "local most = 0
                  for i = 1, 2e4 do
                    assert(load('return math.abs(-' .. i .. ')')() == i)
                    most = math.max(most, collectgarbage('count'))
                  end
                  assert(most < 2048, most)";
    assert_eq!(lua("--engine.Compilation=false", script, &[]).summary(), (0, "", ""));
}
