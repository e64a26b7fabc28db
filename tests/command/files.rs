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
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let (name, wide) = (format!("wide.{extension}"), in_utf16(text, unit));
        let folder = Sandbox::new().with(&name, &wide).with("stdin", &wide);
        for words in [&[&*name][..], &["--language", extension, "-"]] {
            let outcome = folder.run(words);
            assert_eq!((outcome.status, &*outcome.stdout), (Some(status), "a\nb\n"), "{outcome:?}");
            assert!(outcome.stderr.contains(position), "{outcome:?}");
        }
    }
}

fn in_utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(unit).collect()
}

#[cfg(feature = "lua")]
#[test]
fn lua_follows_the_mark_in_every_file_that_it_loads_and_keeps_unmarked_bytes() {
    let folder = Sandbox::new()
        .with("wide.lua", in_utf16("io.write('été ')", u16::to_le_bytes))
        .with("latin.lua", b"return ('\xE9'):byte(1, -1)");
    let script = "dofile('wide.lua') loadfile('wide.lua')() require('wide') print(dofile('latin.lua'))";
    let outcome = folder.finish(folder.command().env("LUA_INIT", "@wide.lua").args(["lua", "-e", script]));
    assert_eq!(outcome.summary(), (0, "été été été été 233\n", ""));
}

#[cfg(feature = "lua")]
#[test]
fn a_binary_chunk_can_follow_a_first_comment_with_any_line_break() {
    let script = r"for _, ending in ipairs{'\n', '\r\n', '\r'} do
                     io.open('dump', 'wb'):write('#!lua', ending, string.dump(load 'return 1')):close()
                     io.write(dofile('dump'))
                   end";
    assert_eq!(Sandbox::new().run(&["lua", "-e", script]).summary(), (0, "111", ""));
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
