//! Options for the linker. C modules link no library, so a program that loads them must export the C API itself.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(c_api)");
    let is = |name, values: &[&str]| var(name).is_ok_and(|value| values.contains(&&*value));
    // Only the line editor needs this library, which is slow to load.
    if is("CARGO_CFG_TARGET_ENV", &["msvc"]) && var("CARGO_FEATURE_COMMAND").is_ok() {
        println!("cargo::rustc-link-arg-bins=/DELAYLOAD:user32.dll");
        println!("cargo::rustc-link-arg-bins=delayimp.lib");
    }
    // Wine maps only sections that start on a page. It copies the others at each start, which takes 8 ms.
    if is("CARGO_CFG_TARGET_OS", &["windows"]) && is("CARGO_CFG_TARGET_ENV", &["gnu"]) {
        println!("cargo::rustc-link-arg-bins=-Wl,--file-alignment=4096");
    }
    let is_supported = is("CARGO_CFG_TARGET_OS", &["linux", "macos", "windows"])
        && is("CARGO_CFG_TARGET_ARCH", &["x86_64", "aarch64"]);
    if !is_supported || var("CARGO_FEATURE_C_MODULES").is_err() {
        return;
    }
    println!("cargo::rustc-cfg=c_api");
    // On Windows the symbols ask for it themselves.
    for (system, flag) in [("linux", "--export-dynamic-symbol=lua*"), ("macos", "-export_dynamic")] {
        for kind in ["bins", "tests"].iter().filter(|_| is("CARGO_CFG_TARGET_OS", &[system])) {
            println!("cargo::rustc-link-arg-{kind}=-Wl,{flag}");
        }
    }
}
