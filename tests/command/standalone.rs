//! `perigord lua`: the standalone interpreter's words, environment, prompt and ways out.

use crate::process::{SYNC, Sandbox};

#[test]
fn options_run_in_order_before_the_script() {
    let sandbox = Sandbox::new().with("m.lua", "return x + 1").with("a.lua", "print(y, arg[-1], arg[0], ...)");
    let outcome =
        sandbox.finish(sandbox.command().env("LUA_INIT_5_4", "x = 1").args(["lua", "-ly=m", "a.lua", "-e", "b"]));
    assert_eq!(outcome.summary(), (0, "2\t-ly=m\ta.lua\t-e\tb\n", ""));
    let outcome =
        sandbox.finish(sandbox.command().env("LUA_INIT", "x = 1").args(["lua", "-E", "-W", "-ewarn(type(x))"]));
    assert_eq!(outcome.summary(), (0, "", "Lua warning: nil\n"));
}

#[test]
fn the_prompt_continues_unfinished_lines_and_survives_errors() {
    let outcome = Sandbox::new().with("stdin", "x = 1 +\n2\nerror('no', 0)\nx, 'a'\n").run(&["lua", "-i"]);
    assert!(outcome.stdout.ends_with("> x = 1 +\n>> 2\n> error('no', 0)\n> x, 'a'\n3\ta\n> \n"), "{outcome:?}");
    assert!(outcome.stderr.starts_with("no\nstack traceback:\n"), "{outcome:?}");
}

#[test]
fn every_way_out_flushes() {
    let start = "local c <close> = setmetatable({}, {__close = function() io.write(' closed') end}) io.write('out')";
    let start = format!("{start} kept = io.open('file', 'w'):write('kept')");
    for (ending, status, stdout) in [
        ("", 0, "out closed"),
        ("os.exit(3)", 3, "out"),
        ("pcall(os.exit, 4, true)", 4, "out closed"),
        ("coroutine.wrap(os.exit)(5)", 5, "out"),
        ("setmetatable({}, {__gc = function() os.exit(6) end}) collectgarbage()", 6, "out"),
        (
            "local function inner() local _ <close> = c pcall(os.exit, 7, true) print('no') end
             xpcall(coroutine.wrap(function() coroutine.resume(coroutine.create(inner)) print('no') end), print)",
            7,
            "out closed",
        ),
        (
            "local co = coroutine.create(function()
               local _ <close> = setmetatable({}, {__close = function() os.exit(8, true) end}) coroutine.yield()
             end)
             coroutine.resume(co) coroutine.close(co) print('no')",
            8,
            "out closed",
        ),
        ("error('x')", 1, "out closed"),
        ("local function f() f() end f()", 1, "out closed"),
        #[cfg(unix)]
        ("io.popen('kill -INT $PPID'):close() while true do end", 1, "out closed"),
    ] {
        let sandbox = Sandbox::new();
        let outcome = sandbox.run(&["lua", "-e", &format!("{start} {ending}")]);
        let file = std::fs::read_to_string(sandbox.0.path().join("file")).unwrap();
        assert_eq!((outcome.status, outcome.stdout.as_str(), &*file), (Some(status), stdout, "kept"), "{ending}");
    }
}

#[test]
fn the_debug_prompt_shares_standard_input_with_the_script() {
    let sandbox = Sandbox::new().with("stdin", "first\nprint(6 * 7)\ncont\nlast\n");
    let outcome = sandbox.run(&["lua", "-e", "print(io.read()) debug.debug() print(io.read())"]);
    assert_eq!(outcome.summary(), (0, "first\n42\nlast\n", "lua_debug> lua_debug> "));
}

#[cfg(unix)]
#[test]
fn ctrl_c_interrupts_a_loop() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let script = "print(pcall(function() for i = 1, math.maxinteger do if i == 1e6 then print('hot') end end end))";
    let sandbox = Sandbox::new();
    let mut child =
        sandbox.command().args(SYNC.split(' ')).args(["lua", "-e", script]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "hot");
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    assert!(lines.next().unwrap().ends_with("interrupted!"));
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_library_answers_the_same_when_compiled() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/lang-lua/tests/library");
    let eager =
        ["--engine.OSRCompilationThreshold=5", "--engine.FirstTierCompilationThreshold=2", "--engine.StressGC=97"];
    for script in ["basics.lua", "strings.lua", "tables.lua"] {
        let sandbox = Sandbox::new();
        let outcome =
            sandbox.finish(sandbox.command().current_dir(folder).args(SYNC.split(' ')).args(eager).arg(script));
        assert_eq!(outcome.summary(), (0, "", ""), "{script}");
    }
}
