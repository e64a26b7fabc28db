//! The debugger of an embedded engine.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use perigord::Engine;
use perigord::runtime::Thread;
use perigord::runtime::observe::{Event, Observer};
use perigord::runtime::options::Options;
use perigord::tools::Debugger;
use serde_json::json;
use tempfile::TempDir;

use crate::client::Client;
use crate::languages::{programs, run};

/// Says whose code was left, and in which function.
struct Exits(Sender<(String, String)>);

impl Observer for Exits {
    fn observe(&self, _: &Thread, event: &Event<'_>) {
        if let Event::Deoptimized(code, exit) = event {
            self.0.send((code.position.function.to_string(), exit.position.function.to_string())).unwrap();
        }
    }
}

fn on_pipes() -> (Debugger, Client) {
    let ((input, requests), (responses, output)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
    (Debugger::on_stream(input, output).unwrap().waiting_for_client(), Client::new(responses, requests))
}

#[test]
fn each_language_stops_in_inlined_code_and_goes_on_with_a_changed_local() {
    let directory = TempDir::new().unwrap();
    for path in programs(&directory) {
        let ((debugger, mut client), (sender, exits), mut options) = (on_pipes(), channel(), Options::for_tests());
        options.observe(move || Exits(sender.clone()));
        debugger.attach(&mut options);
        client.ask("attach", json!({}));
        client.set_breakpoints(&path, json!([{"line": 3, "condition": "29000 < x"}]));
        let program = path.clone();
        let guest = std::thread::spawn(move || run(&program, options));

        assert!(client.stop_after("configurationDone").starts_with("breakpoint scale:3 total:12 "), "{path:?}");
        assert_eq!(client.variables_in(0, 0), "x=29001 y=58002");
        assert_eq!(client.variables_in(1, 0), "n=30000 sum=841058001 i=29001");
        assert_eq!(client.show(1, "i + n"), "59001");
        let locals = client.scope(0, 0);
        assert_eq!(
            client.ask("setVariable", json!({"variablesReference": locals, "name": "y", "value": "y + 7"}))["value"],
            "58009"
        );
        exits.try_iter().for_each(drop);
        assert!(client.stop_after("next").starts_with("step scale:4 total:12 "));
        let was_inlined = exits.try_iter().any(|exit| exit == ("total".into(), "scale".into()));
        assert_eq!(was_inlined, perigord::compiler().is_some(), "{path:?}");
        assert_eq!(client.show(0, "y"), "58010");

        client.set_breakpoints(&path, json!([]));
        let steps = ["stepOut", "next", "next", "stepIn", "next"].map(|step| client.stop_after(step));
        assert_eq!(
            steps.each_ref().map(|it| it.split(' ').nth(1).unwrap()),
            ["total:13", "total:11", "total:12", "scale:2", "scale:3"]
        );
        client.ask("continue", json!({"threadId": 1}));
        assert_eq!(guest.join().unwrap(), "900000007");
        client.event("terminated");
    }
}

#[test]
fn a_stop_does_not_spend_the_time_limit_and_a_client_that_leaves_lets_the_script_go_on() {
    let directory = TempDir::new().unwrap();
    let ([path, ..], (debugger, mut client), mut options) = (programs(&directory), on_pipes(), Options::default());
    options.limits.time = Some(Duration::from_secs(2));
    debugger.attach(&mut options);
    client.set_breakpoints(&path, json!([{"line": 2}]));
    let guest = std::thread::spawn(move || run(&path, options));
    assert_eq!(client.stop_after("configurationDone"), "breakpoint scale:2 total:12 main chunk:20");
    std::thread::sleep(Duration::from_millis(2100));
    drop(client);
    assert_eq!(guest.join().unwrap(), "900000000");
}

#[test]
fn a_port_serves_one_client_after_another_and_closes_with_its_engine() {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("spin.lua");
    std::fs::write(&path, "go_on = true\nwhile go_on do end\n").unwrap();
    let debugger = Debugger::on_loopback(0).unwrap().waiting_for_client();
    let port = debugger.port().unwrap();
    let connect = || TcpStream::connect(("127.0.0.1", port)).unwrap();
    let script = path.clone();
    let guest = std::thread::spawn(move || {
        let engine = Engine::builder().debugger(debugger).build().unwrap();
        engine.load(std::fs::read(&script).unwrap()).set_name(format!("@{}", script.display())).exec()
    });

    let (mut page, mut answer) = (connect(), String::new());
    page.write_all(b"POST /a:b HTTP/1.1\r\n").unwrap();
    page.read_to_string(&mut answer).unwrap();
    assert!(answer.contains("must start with a Content-Length header"), "{answer}");

    let client_on = |stream: TcpStream| Client::new(stream.try_clone().unwrap(), stream);
    let mut first = client_on(connect());
    assert_eq!(
        first.try_ask("launch", json!({"program": path})),
        Err("the host runs this program; use 'attach'".into())
    );
    first.set_breakpoints(&path, json!([{"line": 2}]));
    assert_eq!(first.stop_after("configurationDone"), "breakpoint main chunk:2");
    first.ask("disconnect", json!({}));

    let mut second = client_on(connect());
    second.ask("attach", json!({}));
    assert_eq!(second.stop_after("pause"), "pause main chunk:2");
    second.show(0, "go_on = false");
    second.ask("continue", json!({"threadId": 1}));
    guest.join().unwrap().unwrap();
    second.event("terminated");
}
