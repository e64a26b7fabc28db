//! `--sandbox` and the limits.

use std::process::Stdio;

use crate::process::{Sandbox, text};

#[test]
fn a_limit_ends_the_command_with_its_name() {
    let folder = Sandbox::new()
        .with("spin.lua", "io = io and io.write('before')\nwhile true do pcall(function() while true do end end) end")
        .with("grow.lua", "local all = {} while true do all[#all + 1] = {} end")
        .with("spin.lox", "print 1; while (true) {}")
        .with("grow.lox", "var s = \"x\"; while (true) s = s + s;");
    for (words, output, message) in [
        (&["--time-limit=200ms", "spin.lua"][..], None, "time limit exceeded\n"),
        (&["--sandbox", "--time-limit", "50ms", "spin.lua"], Some(""), "time limit exceeded\n"),
        (&["--step-limit=1000", "spin.lua"], Some("before"), "spin.lua:2: step limit exceeded\n"),
        (&["--memory-limit=8MiB", "lua", "grow.lua"], Some(""), "grow.lua:1: memory limit exceeded\n"),
        (&["--time-limit=50ms", "spin.lox"], None, "time limit exceeded\n"),
        (&["--step-limit=1000", "spin.lox"], Some("1\n"), "perigord: step limit exceeded\n"),
        (&["--sandbox", "--memory-limit=8MB", "grow.lox"], Some(""), "perigord: memory limit exceeded\n"),
    ] {
        let outcome = folder.run(words);
        assert!(outcome.status == Some(1) && outcome.stderr.ends_with(message), "{words:?}: {outcome:?}");
        assert!(output.is_none_or(|output| outcome.stdout == output), "{words:?}: {outcome:?}");
    }
}

#[test]
fn the_time_limit_ends_a_script_that_waits_for_input() {
    let folder = Sandbox::new().with("a.lua", "io.read()");
    let mut child = folder
        .command()
        .args(["--time-limit=10ms", "a.lua"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let _open = child.stdin.take();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.code() == Some(1) && text(&output.stderr).ends_with("time limit exceeded\n"), "{output:?}");
}

#[test]
fn the_sandbox_reads_no_file_but_the_script() {
    let folder = Sandbox::new()
        .with("a.lua", "print(io, debug, os.exit, dofile, ran, (pcall(require, 'b')), ...)")
        .with("b.lua", "ran = 1");
    let outcome = folder.finish(folder.command().env("LUA_INIT", "@b.lua").args(["--sandbox", "a.lua", "word"]));
    assert_eq!(outcome.summary(), (0, "nil\tnil\tnil\tnil\tnil\tfalse\tword\n", ""));
}

#[test]
fn a_sandbox_has_a_memory_limit_until_it_is_lifted() {
    let folder = Sandbox::new().with("a.lua", "print(#('x'):rep(1 << 20):rep(513))");
    let outcome = folder.run(&["--sandbox", "a.lua"]);
    assert!(outcome.status == Some(1) && outcome.stderr.ends_with("memory limit exceeded\n"), "{outcome:?}");
    let outcome = folder.run(&["--sandbox", "--memory-limit=none", "--time-limit=none", "a.lua"]);
    assert_eq!(outcome.summary(), (0, "537919488\n", ""));
}

#[test]
fn a_limit_needs_its_unit() {
    for (word, advice) in
        [("--time-limit=500", "500ms"), ("--memory-limit=lots", "64MiB"), ("--memory-limit=0", "above zero")]
    {
        let outcome = Sandbox::new().with("a.lua", "").run(&[word, "a.lua"]);
        assert!(outcome.status == Some(2) && outcome.stderr.contains(advice), "{outcome:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_process_stays_under_four_times_the_memory_limit() {
    const LIMIT_IN_KIB: i64 = 16 * 1024;
    for script in include_str!("../scripts/runaway/memory.lua").lines().skip(1) {
        let folder = Sandbox::new().with("a.lua", script);
        let mut command = folder.command();
        command.args(["--sandbox", &format!("--memory-limit={LIMIT_IN_KIB}KiB"), "a.lua"]).stderr(Stdio::null());
        #[expect(clippy::zombie_processes, reason = "`wait4` waits for it")]
        let child = command.spawn().unwrap();
        // SAFETY: any bytes are a `rusage`, and the pointers are to locals.
        let (status, usage) = unsafe {
            let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
            libc::wait4(child.id() as i32, &raw mut status, 0, &raw mut usage);
            (status, usage)
        };
        assert!(
            libc::WEXITSTATUS(status) == 1 && usage.ru_maxrss < 4 * LIMIT_IN_KIB,
            "{} KiB: {script}",
            usage.ru_maxrss
        );
    }
}

#[test]
fn completions_and_the_man_page_know_the_options() {
    for word in ["--completions=bash", "--completions=zsh", "--completions=fish", "--man"] {
        let outcome = Sandbox::new().run(&[word]);
        let text = outcome.stdout.replace("\\-", "-");
        assert!(
            outcome.status == Some(0) && text.contains("memory-limit") && text.contains("engine.OSR"),
            "{outcome:?}"
        );
    }
}
