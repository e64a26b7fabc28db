//! Coverage.

use std::fs;
use std::process::Command;

use perigord::runtime::options::Options;
use perigord::tools::Tools;
use tempfile::TempDir;

use crate::languages::{programs, run};

const COUNTS: &str = "FN:1,scale FN:6,never FN:9,total FNDA:30000,scale FNDA:0,never FNDA:1,total FNF:3 FNH:2 \
    BRDA:11,0,0,30000 BRDA:11,0,1,1 BRDA:15,0,0,0 BRDA:15,0,1,1 BRF:4 BRH:3 \
    DA:1,1 DA:2,30000 DA:3,30000 DA:4,30000 DA:6,1 DA:7,0 DA:9,1 DA:10,1 DA:11,30001 DA:12,30000 DA:13,30000 DA:15,1 DA:16,0 \
    DA:18,1 DA:20,1 LF:15 LH:13 end_of_record ";

#[test]
fn each_language_has_the_same_exact_counts_in_every_tier() {
    let directory = TempDir::new().unwrap();
    let (file, eager) =
        (directory.path().join("lcov.info"), "FirstTierCompilationThreshold=2 LastTierCompilationThreshold=20");
    for path in programs(&directory) {
        for mode in ["Compilation=false", "BackgroundCompilation=true", eager, &format!("{eager} StressDeopt=1")] {
            let (mut options, mut tools) = (Options::for_tests(), Tools::default());
            mode.split(' ').for_each(|word| _ = options.set_word(&format!("--engine.{word}")).unwrap());
            tools.coverage = Some(file.clone());
            tools.attach(&mut options).unwrap();
            assert_eq!(run(&path, options), "900000000");
            let records = fs::read_to_string(&file).unwrap().replace('\n', " ");
            assert_eq!(records, format!("TN: SF:{} {COUNTS}", path.display()), "{mode}");
        }
    }
}

fn command(directory: &TempDir, words: &str, files: &[(&str, &str)]) -> (Option<i32>, String) {
    files.iter().for_each(|(name, text)| fs::write(directory.path().join(name), text).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_perigord"));
    let output = command.current_dir(directory).env_clear().args(words.split(' ')).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn counts_outlive_their_code_and_survive_splitting_hooks_and_errors() {
    let main = "for i = 1, 3 do dofile('m.lua') collectgarbage() end\n\
        local function each(n, f)\n  for i = 1, n do\n    f(i)\n  end\nend\n\
        for i = 1, 3000 do each(10, function() end) each(10, function() end) end\n\
        debug.sethook(function() end, 'l') each(1, load('return 1')) debug.sethook()\n\
        pcall(function() if error() then end end)\nos.exit(4)\nprint(1)";
    let directory = TempDir::new().unwrap();
    let (status, summary) =
        command(&directory, "--coverage=lcov.info a.lua", &[("a.lua", main), ("m.lua", "return 1")]);
    let rows: Vec<_> = summary.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(status, Some(4));
    assert_eq!(
        rows[2..],
        ["88.8% 8/9 100.0% 5/5 0.0% 0/2 a.lua", "100.0% 1/1 - 0/0 - 0/0 m.lua", "90.0% 9/10 100.0% 5/5 0.0% 0/2 total"]
    );
    let records = fs::read_to_string(directory.path().join("lcov.info")).unwrap();
    for record in ["FNDA:6001,each", "DA:3,6001\nDA:4,60001", "BRDA:9,0,0,-", "DA:11,0", "DA:1,3\nLF:1"] {
        assert!(records.contains(&format!("\n{record}\n")), "{record} in {records}");
    }
    let mut names: Vec<_> =
        records.lines().filter_map(|line| Some(line.strip_prefix("FN:")?.split_once(',')?.1)).collect();
    names.dedup();
    assert_eq!(names.len(), 5, "{names:?}");
}

#[test]
fn the_report_marks_lines_that_never_ran() {
    let directory = TempDir::new().unwrap();
    programs(&directory);
    for script in ["a.lua", "a.lox"] {
        assert_eq!(command(&directory, &format!("--report=run.html {script}"), &[]), (Some(0), String::new()));
        assert!(fs::read_to_string(directory.path().join("run.html")).unwrap().contains("\"neverRan\":[7,16]"));
    }
    assert_eq!(command(&directory, "--coverage=a.lua a.lua", &[]).0, Some(2));
}

#[test]
fn the_profiler_gives_built_ins_switches_and_the_collector_their_own_time() {
    let program = "local function spend(work) local start = os.clock() while os.clock() - start < 0.4 do work() end end\n\
        local text = ('a'):rep(1e6)\nspend(function() text:upper() end)\n\
        local next = coroutine.wrap(function() while true do coroutine.yield() end end)\n\
        spend(function() for i = 1, 1e4 do next() end end)\nspend(collectgarbage)";
    let (_, table) = command(&TempDir::new().unwrap(), "--cpu-profile a.lua", &[("a.lua", program)]);
    for name in ["upper (", "(coroutine switch) (engine)", "(collector) (engine)"] {
        assert!(table.contains(name), "{name} in {table}");
    }
}

#[test]
fn a_built_ins_time_goes_to_the_line_that_called_it() {
    let program = "local text = ('ab'):rep(1e6)\nlocal function slow()\n  text:gsub('a', 'c')\n  text:upper()\nend\n\
        local function innocent() end\nlocal start = os.clock()\nwhile os.clock() - start < 0.5 do\n  slow()\n  innocent()\nend";
    let (_, table) = command(&TempDir::new().unwrap(), "--cpu-profile a.lua", &[("a.lua", program)]);
    assert!(table.split_once("| line\n").unwrap().1.lines().next().unwrap().ends_with("a.lua:3 in slow"), "{table}");
}
