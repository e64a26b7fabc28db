//! `perigord --dap`.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::client::Client;

struct Adapter {
    directory: TempDir,
    process: Child,
    path: PathBuf,
}

impl Drop for Adapter {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn start(name: &str, program: &str) -> (Adapter, Client) {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join(name);
    std::fs::write(&path, program).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_perigord"));
    command
        .args(["--dap", "--engine.BackgroundCompilation=false", "--engine.CompilationFailureAction=ExitVM"])
        .env_clear();
    let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let client = Client::new(process.stdout.take().unwrap(), process.stdin.take().unwrap());
    (Adapter { directory, process, path }, client)
}

/// The program waits for `configurationDone`.
fn launch(name: &str, program: &str, breakpoints: Value) -> (Adapter, Client) {
    let (adapter, mut client) = start(name, program);
    client.ask("launch", json!({"program": adapter.path}));
    client.set_breakpoints(&adapter.path, breakpoints);
    (adapter, client)
}

fn finish(client: &mut Client, request: &str) -> Value {
    client.ask(request, json!({"threadId": 1}));
    let status = client.event("exited")["exitCode"].take();
    client.event("terminated");
    status
}

#[test]
fn a_launch_has_arguments_a_directory_output_and_a_status() {
    let program = "print(...)\nio.stdout:flush() io.stderr:write('é', tostring(io.read()), '\\n')\nio.write(io.open('a.lua'):read(5)) os.exit(3)";
    let (adapter, mut client) = start("a.lua", program);
    let launch = |program| json!({"program": program, "cwd": adapter.directory.path(), "args": ["-x", "b c"], "stopOnEntry": true});
    assert!(client.try_ask("launch", launch("b.lua")).unwrap_err().ends_with("b.lua' is no file"));
    client.ask("launch", launch("a.lua"));
    assert_eq!(client.stop_after("configurationDone"), "entry main chunk:1");
    assert_eq!((client.stop_after("next"), &*client.output), ("step main chunk:2".into(), "-x\tb c\n"));
    client.stop_after("next");
    assert_eq!((finish(&mut client, "continue"), &*client.output), (json!(3), "-x\tb c\nénil\nprint"));
}

#[test]
fn breakpoints_move_to_code_count_hits_and_log() {
    let program =
        "-- Sums.\nlocal sum = 0\nfor i = 1, 9 do\n  sum = sum +\n    i\n\n  local twice = 2 * i\nend\n-- The end.\n";
    let (adapter, mut client) = launch("a.lua", program, json!([]));
    let wishes = json!([
        {"line": 5, "hitCondition": "% 4", "condition": "i > 1"},
        {"line": 6, "logMessage": "{i}: {#{sum}} {'a' .. i} {nothing()}", "condition": "i == 2"},
        {"line": 9},
        {"line": 2, "hitCondition": "often"},
    ]);
    let answers = client.set_breakpoints(&adapter.path, wishes);
    let answers: Vec<_> = answers.as_array().unwrap().iter().map(|it| json!([it["verified"], it["line"]])).collect();
    assert_eq!(json!(answers), json!([[true, 4], [true, 7], [false, 9], [false, 2]]));
    assert_eq!(
        (client.stop_after("configurationDone"), client.show(0, "i")),
        ("breakpoint main chunk:4".into(), "5".into())
    );
    assert!(
        client.output.starts_with("2: 1 a2 <") && client.output.ends_with("(global 'nothing')>\n"),
        "{}",
        client.output
    );
    assert_eq!(
        (client.stop_after("continue"), client.show(0, "i, sum")),
        ("breakpoint main chunk:4".into(), "9, 36".into())
    );
    assert_eq!(finish(&mut client, "continue"), 0);
}

#[test]
fn errors_stop_where_they_are_raised_and_only_once() {
    let program = "pcall(error, 'mild')\nlocal function fail(t)\n  return t.x.y\nend\ncoroutine.wrap(function()\n  fail({})\nend)()";
    for (filter, stops) in [("uncaught", 1), ("all", 2)] {
        let (_adapter, mut client) = launch("a.lua", program, json!([]));
        client.ask("setExceptionBreakpoints", json!({"filters": [filter]}));
        let last = ["configurationDone", "continue"][..stops]
            .iter()
            .map(|request| client.stop_after(request))
            .reduce(|_, last| last);
        assert!(last.as_ref().is_some_and(|it| it == "exception fail:3 function:6 main chunk:7"), "{last:?}");
        let error = client.ask("exceptionInfo", json!({"threadId": 1}));
        assert!(
            error["description"].as_str().unwrap().ends_with("(field 'x')") && error["breakMode"] == "unhandled",
            "{error}"
        );
        assert_eq!(client.show(0, "next(t)"), "nil");
        assert_eq!(finish(&mut client, "continue"), 1);
        assert!(client.output.contains("stack traceback"));
    }
}

#[test]
fn scopes_show_what_was_optimized_away_and_large_tables_come_in_pages() {
    let program = "local count, big = 0, {name = 'a\\n', [true] = 1}\nfor i = 1, 25000 do big[i] = -i end\n\
        local function step(i)\n  local point = {x = i}\n  count = count + point.x\n  return big\nend\n\
        for i = 1, 50000 do step(i) end\nprint(count, big[2])";
    let (_adapter, mut client) = launch("a.lua", program, json!([{"line": 5, "condition": "i == 50000"}]));
    assert_eq!(client.stop_after("configurationDone"), "breakpoint step:5 main chunk:8");
    assert!(client.variables_in(0, 1).starts_with("count=1249975000 big=table: 0x"));
    assert!(client.variables_in(0, 2).contains("_VERSION=\"Lua 5.4\""));
    let point = client.evaluate(0, "point").unwrap()["variablesReference"].take();
    assert_eq!(client.variables(json!({"variablesReference": point})), "x=50000");
    client.ask("setVariable", json!({"variablesReference": point, "name": "x", "value": "5"}));
    client.show(0, "count = 10");

    let big = client.evaluate(0, "big").unwrap();
    assert_eq!((&big["indexedVariables"], &big["namedVariables"]), (&json!(25000), &json!(2)));
    let big = &big["variablesReference"];
    let page = |filter, start| json!({"variablesReference": big, "filter": filter, "start": start, "count": 2});
    assert_eq!(client.variables(page("indexed", 24999)), "[25000]=-25000");
    assert_eq!(client.variables(page("named", 0)), "name=\"a\\n\" [true]=1");
    assert!(client.variables(json!({"variablesReference": big})).ends_with("[10000]=-10000 …=15002 more"));
    client.ask("setVariable", json!({"variablesReference": big, "name": "[2]", "value": "i"}));
    assert_eq!((finish(&mut client, "continue"), &*client.output), (json!(0), "15\t50000\n"));
}

#[test]
fn constants_are_seen_a_loop_on_one_line_stops_and_evaluation_keeps_nothing_alive() {
    let program = "local N, weak = 1, setmetatable({}, {__mode = 'v'})\ndo\n  local N <const> = 'ten'\n  local t = {['\\xff'] = 1}\n\
        for i = 1, 3 do weak[1] = t end\nend\ncollectgarbage() print(weak[1])";
    let (_adapter, mut client) = launch("a.lua", program, json!([{"line": 5, "condition": "i == #N"}, {"line": 7}]));
    assert_eq!(
        (client.stop_after("configurationDone"), client.show(0, "N, i")),
        ("breakpoint main chunk:5".into(), "\"ten\", 3".into())
    );
    let table = client.evaluate(0, "t").unwrap()["variablesReference"].take();
    assert_eq!(client.variables(json!({"variablesReference": table})), "[\"\\xff\"]=1");
    assert_eq!(client.evaluate(0, "N = 2"), Err("'N' cannot be changed here".into()));
    assert_eq!(client.evaluate(0, "1 +"), Err("unexpected symbol near <eof>".into()));
    assert_eq!((client.stop_after("continue"), client.show(0, "N")), ("breakpoint main chunk:7".into(), "1".into()));
    assert_eq!((finish(&mut client, "continue"), &*client.output), (json!(0), "nil\n"));
}

#[test]
fn a_lox_method_sees_its_receiver() {
    let program = "class A {\n  twice(n) {\n    return this.x * n;\n  }\n}\nvar a = A();\na.x = 4;\nprint a.twice(2);\nprint a.y;";
    let (_adapter, mut client) = launch("a.lox", program, json!([{"line": 3}]));
    client.ask("setExceptionBreakpoints", json!({"filters": ["uncaught"]}));
    assert!(client.stop_after("configurationDone").starts_with("breakpoint twice:3 "));
    assert_eq!(client.variables_in(0, 0), "this=A instance n=2");
    assert_eq!([client.show(0, "this.x + n"), client.show(0, "n = 5")], ["6", "5"]);
    assert!(client.evaluate(0, "n +").is_err() && client.evaluate(0, "-a").is_err());
    assert!(client.stop_after("continue").ends_with(":9"));
    assert_eq!(finish(&mut client, "continue"), 70);
    assert!(client.output.starts_with("20\nUndefined property 'y'."), "{}", client.output);
}

#[test]
fn a_pause_stops_any_loop_and_ends_an_endless_evaluation() {
    let (mut adapter, mut client) = launch("a.lua", "local n = 7\nfor i = 1, math.huge do end", json!([{"line": 2}]));
    client.stop_after("configurationDone");
    client.ask("continue", json!({"threadId": 1}));
    assert_eq!(client.try_ask("stackTrace", json!({"threadId": 1})), Err("the program is not stopped".into()));
    assert_eq!((client.stop_after("pause"), client.show(0, "n")), ("pause main chunk:2".into(), "7".into()));
    client.send("evaluate", json!({"expression": "while true do pcall(function() while true do end end) end"}));
    client.send("pause", json!({"threadId": 1}));
    let mut outcomes = [client.response(), client.response()].map(|it| format!("{} {}", it["command"], it["message"]));
    outcomes.sort();
    assert_eq!(outcomes, ["\"evaluate\" \"interrupted\"", "\"pause\" null"]);
    assert_eq!(client.show(0, "n + 1"), "8");
    client.ask("disconnect", json!({}));
    assert_eq!(adapter.process.wait().unwrap().code(), Some(1));
}

#[test]
fn malformed_messages_get_errors() {
    let (_adapter, mut client) = start("a.lua", "");
    for (text, fault) in [
        ("Content-Length: 3\r\n\r\n{{{", "not JSON"),
        ("Content-Length: 2\r\n\r\n[]", "needs a 'seq'"),
        ("Content-Length: 99999999999\r\n\r\n", "no number up to"),
        ("hello there\n", "must start with"),
    ] {
        client.writer.write_all(text.as_bytes()).unwrap();
        let response = client.response();
        assert!(response["success"] == false && response["message"].as_str().unwrap().contains(fault), "{response}");
    }
    assert_eq!(client.try_ask("dance", json!({})), Err("'dance' is not supported".into()));
    assert!(client.try_ask("launch", json!({"program": 3})).unwrap_err().starts_with("bad arguments for 'launch'"));
    assert_eq!(client.ask("threads", Value::Null)["threads"][0]["id"], 1);
}

#[test]
fn the_program_goes_on_when_its_client_goes_away() {
    let program = "for i = 1, 1e5 do print(i) end\nio.open(arg[0] .. '.done', 'w'):close()";
    let (mut adapter, mut client) = launch("a.lua", program, json!([{"line": 1}, {"line": 2}]));
    client.stop_after("configurationDone");
    drop(client);
    assert!(adapter.process.wait().unwrap().success() && adapter.path.with_extension("lua.done").exists());
}

/// Needs `node`, and `@vscode/debugadapter-testsupport` on its `NODE_PATH`.
#[test]
#[ignore = "needs Node"]
fn the_client_of_vs_codes_authors_can_use_it() {
    let directory = TempDir::new().unwrap();
    let [lua, lox, _] = crate::languages::programs(&directory);
    for program in [lua, lox] {
        let mut node = Command::new("node");
        let output = node
            .args(["-e", include_str!("other_client.js"), env!("CARGO_BIN_EXE_perigord")])
            .arg(program)
            .output()
            .unwrap();
        let seen = String::from_utf8_lossy(&output.stdout);
        assert_eq!(seen, "x=0 y=0\n4\n1\n0\n", "{}", String::from_utf8_lossy(&output.stderr));
    }
}
