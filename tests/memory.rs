//! Engines give back all that they took. This counts for the whole process, so it is the only test in its program.

#![cfg(target_os = "linux")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::time::Duration;

use perigord::{Engine, Function, Language, UserData};

const THREADS: usize = 4;
const ENGINES: usize = 1000;

struct Counting(AtomicIsize);

#[global_allocator]
static ALLOCATED: Counting = Counting(AtomicIsize::new(0));

// SAFETY: it passes everything on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

#[derive(UserData)]
struct Node {
    callback: Option<Function>,
}

/// It leaves behind a cycle through the host, and coroutines that are suspended in a host call, in deoptimized code and
/// at an error.
const LUA: &str = "local node, apply, passes = ...
    node.callback = function() return node end
    kept = { coroutine.wrap(apply), coroutine.create(error), coroutine.wrap(function()
        local sum = 0
        for i = 1, passes + 2 do sum = sum + (i > passes and (coroutine.yield() or 0.5) or i) end
    end) }
    kept[1](coroutine.yield); coroutine.resume(kept[2], ('long '):rep(50)); kept[3]()
    error({ ('x'):rep(1e5) })";

fn use_engine(number: usize) {
    // Some compile in the foreground, and some are dropped while their compiler works.
    let passes = if number.is_multiple_of(10) { 3000 } else { 10 };
    let builder = Engine::builder().sandboxed().time_limit(Duration::from_secs(600)).memory_limit(64 << 20);
    let builder = builder.option("engine.BackgroundCompilation", &number.is_multiple_of(20).to_string());
    if number % 7 == 3 {
        let source = format!("class A {{}} var a = A(); for (var i = 0; i < {passes}; i = i + 1) a.i = i; a.i + 1");
        return assert_eq!(builder.language(Language::Lox).build().unwrap().load(source).eval().ok(), Some(passes));
    }
    let engine = builder.build().unwrap();
    let apply = engine.create_function(|_, function: Function| function.call::<String>(vec![1; 100])).unwrap();
    let error = engine.load(LUA).call::<()>((Node { callback: None }, apply, passes)).unwrap_err();
    assert_eq!(error.position().unwrap().line, 8);
}

fn use_engines(count: usize) {
    let threads =
        (0..THREADS).map(|first| std::thread::spawn(move || (first..count).step_by(THREADS).for_each(use_engine)));
    Vec::from_iter(threads).into_iter().for_each(|thread| thread.join().unwrap());
}

/// The threads of the engines, and the bytes of the mappings that they make.
fn threads_and_mappings() -> (usize, usize) {
    let name = |task: std::io::Result<std::fs::DirEntry>| std::fs::read_to_string(task.ok()?.path().join("comm")).ok();
    let threads =
        std::fs::read_dir("/proc/self/task").unwrap().filter_map(name).filter(|it| it.starts_with("perigord-"));
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let anonymous = maps.lines().map(|line| Vec::from_iter(line.split_whitespace())).filter(|it| it.len() == 5);
    let size = |fields: Vec<&str>| {
        let (start, end) = fields[0].split_once('-').unwrap();
        (fields[1] != "---p")
            .then(|| usize::from_str_radix(end, 16).unwrap() - usize::from_str_radix(start, 16).unwrap())
    };
    (threads.count(), anonymous.filter_map(size).sum())
}

/// The threads that engines share end once they have had nothing to do for a while.
fn mapped_when_threads_have_ended() -> usize {
    for _ in 0..1200 {
        std::thread::sleep(Duration::from_millis(50));
        if let (0, mapped) = threads_and_mappings() {
            return mapped;
        }
    }
    panic!("a thread outlives the engines");
}

#[test]
fn a_thousand_engines_leave_nothing_behind() {
    use_engines(100);
    let (mapped_before, allocated_before) = (mapped_when_threads_have_ended(), ALLOCATED.0.load(Relaxed));
    use_engines(ENGINES);
    let mapped = mapped_when_threads_have_ended();
    assert_eq!(ALLOCATED.0.load(Relaxed), allocated_before);
    // The C library keeps some threads' stacks and its arenas. An engine maps more than 12 MiB.
    assert!(mapped < mapped_before + (200 << 20), "{mapped_before}, {mapped}");
}
