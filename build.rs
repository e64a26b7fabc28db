//! Links the command at a fixed address on x86-64 Linux.
//!
//! Method descriptions and node tables hold some 35,000 pointers. Relocating them took a third of the time of an empty
//! script. The price is that the command's own code is not placed at random; its heap, stacks and compiled code still
//! are. A program that embeds the library is linked as it chooses.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
