//! Finding and loading modules.

use std::fs;

use crate::{Workshop, printed};

fn run(shop: &Workshop, code: &str) -> String {
    printed(shop.perigord().env("LUA_CPATH", "./?.so").args(["lua", "-e", code]))
}

#[test]
fn require_finds_modules_submodules_and_versions() {
    let shop = Workshop::new();
    let module = shop.module("greeting", "greeting.so", &[]);
    fs::copy(module, shop.path("greeting-2.so")).unwrap();
    assert_eq!(run(&shop, "io.write('first, ') print(require 'greeting' 'Lua')"), "first, from C, Bonjour, Lua\n");
    assert_eq!(run(&shop, "print(require 'greeting.words')"), "greeting.words./greeting.so\t./greeting.so\n");
    assert_eq!(run(&shop, "print(type(require 'greeting-2'))"), "function\n");
    assert!(
        run(&shop, "print(pcall(require, 'greeting.x'))").contains("no module 'greeting.x' in file './greeting.so'")
    );
}

#[test]
fn loadlib_names_the_step_that_failed() {
    let shop = Workshop::new();
    shop.module("greeting", "greeting.so", &[]);
    let code = "local load = package.loadlib
        print(load('./greeting.so', '*'), select(3, load('./greeting.so', 'absent')), select(3, load('./absent.so', 'f')))";
    assert_eq!(run(&shop, code), "true\tinit\topen\n");
}

#[test]
fn an_installed_lfs_comes_before_the_built_in_one() {
    let shop = Workshop::new();
    assert_eq!(run(&shop, "print(select(2, require 'lfs'))"), ":builtin:\n");
    shop.module("greeting", "lfs.so", &[]);
    assert_eq!(run(&shop, "print((require 'lfs'))"), "installed\n");
}

#[test]
fn a_module_that_cannot_load_says_why() {
    let shop = Workshop::new();
    let failure = || run(&shop, "print(select(2, pcall(require, 'greeting')))");
    shop.module("greeting", "greeting.so", &["-DMISSING=luaL_register"]);
    assert!(failure().ends_with("luaL_register (it was built for another version of Lua, and this is Lua 5.4)\n"));
    shop.module("greeting", "greeting.so", &["-DMISSING=absent"]);
    assert!(failure().ends_with("./greeting.so: undefined symbol: absent\n"));
    fs::write(shop.path("greeting.so"), "text").unwrap();
    assert!(failure().starts_with("error loading module 'greeting' from file './greeting.so':\n\t./greeting.so: "));
}

#[test]
fn a_sandbox_loads_none() {
    let shop = Workshop::new();
    shop.module("greeting", "greeting.so", &[]);
    let output =
        printed(shop.perigord().args(["--sandbox", "lua", "-e", "print(package, pcall(require, 'greeting'))"]));
    assert_eq!(output, "nil\tfalse\tmodule 'greeting' not found\n");
}
