//! The report, in headless Chromium. Run it with `cargo test --test command browser -- --ignored`.
//!
//! `browser.js` is appended to the page, clicks through it, and leaves what it saw in the document.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::process::Sandbox;
use crate::tools::{DEOPTIMIZES, run};

const MARKUP: &str = "print \"</script><img src=x onerror='document.title=1'><!--&amp;\";";

fn explore(sandbox: &Sandbox) -> Value {
    let directory = sandbox.0.path();
    let page = fs::read_to_string(directory.join("run.html")).unwrap();
    fs::write(directory.join("test.html"), format!("{page}<script>{}</script>", include_str!("browser.js"))).unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--dump-dom", "--window-size=1400,800", "--disable-background-networking"]);
    chromium.args(["--disable-component-update", "--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    // Chromium refuses to run as root with its sandbox. The directory's owner is whoever runs this test.
    chromium.args((fs::metadata(directory).unwrap().uid() == 0).then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", directory.join("chromium").display())).env("HOME", directory);
    let output = chromium.arg(directory.join("test.html")).output().expect("`chromium` is on the PATH");
    let document = String::from_utf8_lossy(&output.stdout);
    let seen = document.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>"));
    let (seen, _) = seen.unwrap_or_else(|| panic!("the page did not run: {}", String::from_utf8_lossy(&output.stderr)));
    serde_json::from_str(seen).unwrap()
}

#[test]
#[ignore = "needs Chromium"]
fn the_timeline_leads_to_the_guilty_line_and_guest_text_stays_text() {
    let sandbox = Sandbox::new().with("<b>a.lox", format!("{DEOPTIMIZES}{MARKUP}"));
    run(&sandbox, "--report=run.html <b>a.lox");
    let seen = explore(&sandbox);
    assert_eq!(seen["error"], Value::Null);
    let holds = |key: &str, text: &str| assert!(seen[key].as_str().unwrap().contains(text), "{key}: {seen:#}");

    assert_eq!(seen["guilty"], json!(["3", "  return x + x;"]));
    holds("reason", "outer left");
    holds("reason", "Add met something new");
    holds("reason", "arithmetic.rs:");
    holds("states", "numbers, strings");
    holds("clickedNode", "twice (1 of 5)");
    holds("inlining", "twice");
    holds("machine", "return x + x;");
    assert!(seen["blocks"].as_array().unwrap().iter().all(|count| count.as_u64() > Some(0)), "{seen:#}");

    assert_eq!((&seen["lastLine"], &seen["heading"]), (&json!(MARKUP), &json!("<b>a.lox")));
    assert_eq!((&seen["foreignElements"], &seen["requests"]), (&json!(0), &json!(0)));
}
