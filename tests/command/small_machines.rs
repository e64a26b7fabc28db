//! The command under `ulimit`.

use std::os::unix::process::CommandExt;

use crate::process::{Outcome, Sandbox};

#[derive(Clone, Copy)]
enum Limited {
    Data,
    Addresses,
}

fn run_within(limited: Limited, mebibytes: u64, script: &str) -> Outcome {
    let folder = Sandbox::new().with("a.lua", script);
    let limit = libc::rlimit { rlim_cur: mebibytes << 20, rlim_max: mebibytes << 20 };
    let resource = match limited {
        Limited::Data => libc::RLIMIT_DATA,
        Limited::Addresses => libc::RLIMIT_AS,
    };
    let mut command = folder.command();
    command.args(["--engine.StatisticsFile=statistics.json", "a.lua"]);
    // SAFETY: the closure makes one system call.
    unsafe {
        command.pre_exec(move || {
            if libc::setrlimit(resource, &raw const limit) == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
        })
    };
    folder.finish(&mut command)
}

#[test]
fn memory_that_the_system_refuses_is_an_error_of_the_scripts() {
    for hoard in [
        "all = { all }",
        "all[#all + 1] = true",
        "all[-#all - math.random(1 << 40)] = true",
        "all[1] = (all[1] or 'x') .. (all[1] or 'x')",
        "all[#all + 1] = ('x'):rep(1 << 22)",
        "all[#all + 1] = setmetatable({}, { __gc = true })",
        "all.last = all.last or setmetatable(all, { __mode = 'k' }); local new = {}; all[all.last], all.last = new, new",
        "all[#all + 1] = coroutine.wrap(function() while true do coroutine.yield() end end); all[#all]()",
    ] {
        let script = format!(
            "for round = 1, 2 do print(select(2, pcall(function() local all = {{}}; while true do {hoard} end end)):sub(-17)) end"
        );
        let outcome = run_within(Limited::Data, 256, &script);
        assert_eq!(outcome.summary(), (0, "not enough memory\nnot enough memory\n", ""), "{hoard}");
    }
}

#[test]
fn a_waiting_coroutine_maps_nothing() {
    let script = "local all = {} for i = 1, 30000 do all[i] = coroutine.wrap(coroutine.yield) all[i]() end print(#all)";
    assert_eq!(run_within(Limited::Data, 1000, script).summary(), (0, "30000\n", ""));
}

#[test]
fn a_script_that_frees_its_memory_can_run_out_again() {
    let script = "for _ = 1, 5 do io.write(tostring((pcall(function() local l while true do l = { l } end end)))) collectgarbage() end";
    assert_eq!(run_within(Limited::Data, 64, script).summary(), (0, &*"false".repeat(5), ""));
}

#[test]
fn deep_coroutines_take_little_address_space() {
    let script = "local function down(n) return n == 0 and coroutine.yield() or 1 + down(n - 1) end
        local kept = {} for i = 1, 1000 do kept[i % 200] = coroutine.wrap(down) kept[i % 200](900) end";
    assert_eq!(run_within(Limited::Data, 1000, script).summary(), (0, "", ""));
}

#[test]
fn a_hot_loop_is_compiled_in_a_small_address_space() {
    let script = "local sum = 0 for i = 1, 1e7 do sum = sum + #{ i } end print(sum)";
    let outcome = run_within(Limited::Addresses, 128, script);
    assert_eq!(outcome.summary(), (0, "10000000\n", ""));
    assert!(outcome.count("compilations") > 0);
}

#[test]
fn too_little_memory_to_start_is_an_error() {
    for mebibytes in (4..32).step_by(3) {
        let outcome = run_within(Limited::Data, mebibytes, "local all = {} while true do all = { all } end");
        let (status, _, complaint) = outcome.summary();
        assert!(status != 0 && complaint.contains("not enough memory"), "{mebibytes}: {outcome:?}");
    }
}
