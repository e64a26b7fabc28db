//! Files as people save them. Each program prints a string of two lines, then fails on its fifth line.

use crate::process::Sandbox;

const LOX: &str = "// café\nprint \"a\nb\"; // c\n\nnil();\n";

/// The same text, saved in each way that must not change its meaning or its line numbers.
fn variants(text: &str) -> Vec<String> {
    let script = format!("#!/usr/bin/env perigord\n{}", text.split_once('\n').unwrap().1);
    vec![
        text.to_owned(),
        text.trim_end().to_owned(),
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        format!("\u{FEFF}{text}"),
        format!("\u{FEFF}{}", script.replace('\n', "\r\n")),
        script.replace('\n', "\r"),
        script,
    ]
}

fn check(extension: &str, text: &str, status: i32, position: &str) {
    for name in [format!("a.{extension}"), format!("mon été.{}", extension.to_uppercase())] {
        for text in variants(text) {
            let outcome = Sandbox::new().with(&name, &text).run(&[&name]);
            assert_eq!((outcome.status, &*outcome.stdout), (Some(status), "a\nb\n"), "{text:?}: {outcome:?}");
            assert!(outcome.stderr.contains(position), "{text:?}: {outcome:?}");
        }
    }
    let name = format!("wide.{extension}");
    for text in [text.to_owned(), format!("\u{FEFF}{text}")] {
        let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let outcome = Sandbox::new().with(&name, wide).run(&[&name]);
        assert_ne!(outcome.status, Some(0));
        assert!(outcome.stderr.lines().count() == 1 && outcome.stderr.contains("UTF-16LE"), "{outcome:?}");
    }
}

#[test]
fn lox_reads_them_all() {
    check("lox", LOX, 70, "[line 5] in script");
}

#[cfg(feature = "lua")]
#[test]
fn lua_reads_them_all() {
    check("lua", "-- café\nprint [[a\nb]] -- c\n\nerror('stop')\n", 1, ":5: stop");
}
