//! `capi/install`, and the commands and libraries that it gives.

use std::fs;
use std::os::unix::fs::symlink;

use crate::functions::{FILES, passes};
use crate::{ROOT, Workshop, printed};

#[test]
fn luac_checks_strips_and_joins() {
    let shop = Workshop::new();
    symlink(env!("CARGO_BIN_EXE_perigord"), shop.path("luac")).unwrap();
    let files = [
        ("a.lua", "x = '\\\\\\0\u{e9}\\'' print(#x)"),
        ("b.lua", "print(pcall(function() error('b') end))"),
        ("bad.lua", "x ="),
    ];
    files.iter().for_each(|(name, text)| fs::write(shop.path(name), text).unwrap());
    let luac = |words: &str| shop.command(shop.path("luac")).args(words.split(' ')).output().unwrap();
    let run = |name| printed(shop.perigord().args(["lua", name]));

    assert!(luac("-p a.lua b.lua").status.success() && !shop.path("luac.out").exists());
    assert!(luac("a.lua b.lua").status.success());
    assert_eq!(run("luac.out"), "5\nfalse\tb.lua:1: b\n");
    assert!(luac("-s -o stripped b.lua").status.success());
    assert_eq!(run("stripped"), "false\tb\n");
    assert!(luac("-v").stdout.starts_with(b"Lua 5.4"));
    for (words, message) in
        [("-p bad.lua", "bad.lua:1:"), ("-l a.lua", "bytecode"), ("-o", "needs argument"), ("-s", "no input")]
    {
        let output = luac(words);
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(message),
            "{output:?}"
        );
    }
}

#[test]
#[ignore = "makes two release builds, and needs liblua5.4-dev, pkg-config and LuaRocks"]
fn hosts_and_rocks_run_on_an_installation() {
    let shop = Workshop::new();
    let prefix = shop.path("prefix").display().to_string();
    printed(shop.command(format!("{ROOT}/capi/install")).arg(&prefix));
    let flags = |options: &[&str]| {
        printed(
            shop.command("pkg-config")
                .env("PKG_CONFIG_PATH", format!("{prefix}/lib/pkgconfig"))
                .args(options)
                .arg("lua5.4"),
        )
    };
    let (shared, fixed) =
        (flags(&["--cflags", "--libs"]), flags(&["--static", "--libs"]).replace("-llua5.4", "-l:liblua5.4.a"));
    let ways = ["-I/usr/include/lua5.4 -llua5.4".to_owned(), shared, format!("{fixed} -Wl,-E")];
    fs::write(shop.path("hot.lua"), "local sum = 0 for i = 1, 1e7 do sum = sum + i end io.open('sum', 'w'):write(sum)")
        .unwrap();
    for flags in ways {
        let program = shop.compile("host", "host", &flags.split_whitespace().collect::<Vec<_>>());
        let host = || {
            let mut host = shop.command(&program);
            host.env("LD_LIBRARY_PATH", format!("{prefix}/lib"));
            host
        };
        FILES.iter().for_each(|file| passes(&mut host(), file, &shop.module(file, "tests.so", &[])));
        let options = "--engine.TraceCompilation --engine.BackgroundCompilation=false";
        let traces = host().env("PERIGORD_OPTIONS", options).arg("hot.lua").output().unwrap().stderr;
        assert!(String::from_utf8_lossy(&traces).contains("compiled"));
        assert_eq!(fs::read_to_string(shop.path("sum")).unwrap(), "50000005000000");
    }

    fs::copy(format!("{ROOT}/tests/c_api/c/greeting.c"), shop.path("greeting.c")).unwrap();
    // Only Perigord finds an `lfs` with nowhere to look for one.
    let script = "#!/usr/bin/env lua
        local greet = require 'greeting'
        package.cpath = ''
        print(greet(select(2, require 'lfs')))";
    fs::write(shop.path("greet"), script).unwrap();
    let rock = "package, version, source = 'greeting', '1.0-1', { url = '.' }
        build = { type = 'builtin', modules = { greeting = 'greeting.c' }, install = { bin = { 'greet' } } }";
    fs::write(shop.path("greeting-1.0-1.rockspec"), rock).unwrap();
    printed(shop.command("luarocks").args([
        "--lua-version=5.4",
        &format!("--lua-dir={prefix}"),
        &format!("--tree={prefix}"),
        "make",
    ]));
    let required = printed(shop.command(format!("{prefix}/bin/lua")).args(["-e", "print(require 'greeting' 'rock')"]));
    assert_eq!(required, "from C, Bonjour, rock\n");
    assert_eq!(printed(&mut shop.command(format!("{prefix}/bin/greet"))), "from C, Bonjour, :builtin:\n");
}
