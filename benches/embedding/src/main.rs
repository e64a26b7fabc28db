//! The cost of crossing between Rust and Lua, beside mlua with Lua 5.4.
//!
//!     cargo run --release --manifest-path benches/embedding/Cargo.toml [NAME]
//!
//! The two take turns, and each figure is the best of its rounds. It fails if a ratio is below its target.

mod engines;

use std::hint::black_box;
use std::process::ExitCode;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

const ROUNDS: usize = 9;
const CALLS: i64 = 1_000_000;
const AWAITS: i64 = 100_000;

#[derive(perigord::UserData)]
struct Counter {
    count: i64,
}

#[perigord::methods]
impl Counter {
    fn add(&mut self, amount: i64) -> i64 {
        self.count += amount;
        self.count
    }

    async fn fetch(&self, amount: i64) -> i64 {
        wait_once().await;
        amount
    }
}

impl mlua::UserData for Counter {
    fn add_fields<F: mlua::UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("count", |_, this| Ok(this.count));
        fields.add_field_method_set("count", |_, this, count| {
            this.count = count;
            Ok(())
        });
    }

    fn add_methods<M: mlua::UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method_mut("add", |_, this, amount| Ok(this.add(amount)));
        methods.add_async_method("fetch", |_, this, amount| async move { Ok(this.fetch(amount).await) });
    }
}

#[perigord::partial]
fn inlined_add(a: i64, b: i64) -> i64 {
    a.wrapping_add(b)
}

async fn wait_once() {
    let mut has_waited = false;
    std::future::poll_fn(|_| if std::mem::replace(&mut has_waited, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = std::pin::pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return output;
        }
    }
}

type Work<'a> = &'a dyn Fn() -> i64;

fn is_wanted(name: &str) -> bool {
    std::env::args().nth(1).is_none_or(|wanted| name.contains(&wanted))
}

/// Prints a row, and returns whether the target was met. Both must give the same answer.
fn race(name: &str, count: i64, target: f64, contestants: [Work; 2]) -> bool {
    if !is_wanted(name) {
        return true;
    }
    let mut best = [f64::INFINITY; 2];
    for _ in 0..ROUNDS {
        let [ours, theirs] = [0, 1].map(|index| {
            let (start, answer) = (Instant::now(), contestants[index]());
            best[index] = best[index].min(start.elapsed().as_secs_f64() * 1e9 / count as f64);
            answer
        });
        assert_eq!(ours, theirs, "{name}");
    }
    let ratio = best[1] / best[0];
    println!("| {name} | {:.1} ns | {:.1} ns | {ratio:.2} | {target} |", best[0], best[1]);
    ratio >= target
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    println!("| | Perigord | mlua | Times as fast | Target |\n|---|---|---|---|---|");
    // It comes first, while the allocator has no spare pages.
    let mut met = engines::compare_idle_memory();
    let (ours, theirs) = (perigord::Engine::new(), mlua::Lua::new());
    let add = |(a, b): (i64, i64)| a.wrapping_add(b);
    ours.globals().set("add", ours.create_function(move |_, pair| Ok(add(pair)))?)?;
    ours.globals().set("inlined", ours.create_partial_function::<inlined_add>()?)?;
    ours.globals().set("counter", Counter { count: 0 })?;
    theirs.globals().set("add", theirs.create_function(move |_, pair| Ok(add(pair)))?)?;
    theirs.globals().set("inlined", theirs.globals().get::<mlua::Function>("add")?)?;
    theirs.globals().set("counter", Counter { count: 0 })?;

    for (name, statement) in [
        ("host call from a hot loop", "sum = add(sum, i)"),
        ("the same, `#[partial]`", "sum = inlined(sum, i)"),
        ("host object's method", "sum = counter:add(1)"),
        ("host object's field, read", "sum = sum + counter.count"),
        ("host object's field, written", "counter.count = i"),
    ] {
        let source = format!("local sum, counter = 0, counter; for i = 1, ... do {statement} end; return sum");
        let (a, b) = (ours.load(&source).into_function()?, theirs.load(&source).into_function()?);
        met &= race(name, CALLS, 3.0, [&|| a.call(CALLS).unwrap(), &|| b.call(CALLS).unwrap()]);
    }

    let source = "function(a, b) return a + b end";
    let (a, b): (perigord::Function, mlua::Function) = (ours.load(source).eval()?, theirs.load(source).eval()?);
    met &= race(
        "guest call from the host",
        CALLS,
        1.0,
        [&|| (0..CALLS).fold(0, |sum, i| a.call((sum, i)).unwrap()), &|| {
            (0..CALLS).fold(0, |sum, i| b.call((sum, i)).unwrap())
        }],
    );

    let source = "local sum, counter = 0, counter; for i = 1, ... do sum = counter:fetch(i) end; return sum";
    let (a, b) = (ours.load(source).into_function()?, theirs.load(source).into_function()?);
    let awaited: [Work; 2] =
        [&|| block_on(a.call_async(AWAITS)).unwrap(), &|| block_on(b.call_async(AWAITS)).unwrap()];
    met &= race("an async method that waits once", AWAITS, 1.0, awaited);

    let text = "x".repeat(1 << 20);
    let (a, b) = (ours.create_string(&text)?, theirs.create_string(&text)?);
    let lengths: [Work; 2] = [&|| (0..CALLS).map(|_| black_box(a.as_bytes().unwrap()).len() as i64).sum(), &|| {
        (0..CALLS).map(|_| black_box(b.as_bytes()).len() as i64).sum()
    }];
    met &= race("a string of 1 MiB, borrowed", CALLS, 1.0, lengths);

    met &= engines::race_all();
    Ok(if met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
