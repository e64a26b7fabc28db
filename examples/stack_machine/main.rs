//! Runs one program on a stack machine, interpreted and then compiled: `cargo run --release --example stack_machine`.

#![deny(unsafe_code)]

mod machine;

use std::time::{Duration, Instant};

use machine::Op::{self, *};
use machine::{StackMachine, assemble};
use perigord_runtime::options::Options;
use perigord_runtime::{Engine, Value};

const LIMIT: usize = 1;
const COUNT: usize = 2;
const SUM: usize = 3;

/// `while count < limit { sum += if count % 2 == 0 { count * count } else { 1 }; count += 1 }`
#[rustfmt::skip]
const PROGRAM: &[Op] = &[
    /*  0 */ Load(COUNT), Load(LIMIT), Less, JumpIfZero(22),
    /*  4 */ Load(SUM), Load(COUNT), Push(2), Remainder, Skip,
    /*  9 */ Jump(12),
    /* 10 */ Push(1), Jump(15),
    /* 12 */ Load(COUNT), Load(COUNT), Multiply,
    /* 15 */ Add, Store(SUM),
    /* 17 */ Load(COUNT), Push(1), Add, Store(COUNT), Jump(0),
    /* 22 */ Load(SUM), Return,
];

fn run(is_compiled: bool) -> Result<(Option<i64>, Duration), Box<dyn std::error::Error>> {
    let mut options = Options::default();
    options.set_from_environment()?;
    let start = Instant::now();
    let sum = Engine::new(options, perigord::compiler().filter(|_| is_compiled), |_| StackMachine).run(|thread| {
        let results = thread.call(assemble(thread, 3, PROGRAM), &[30_000_000, 0, 0].map(Value::int));
        results.ok().and_then(|results| results.first().as_int())
    });
    Ok((sum, start.elapsed()))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ((expected, interpreted), (sum, compiled)) = (run(false)?, run(true)?);
    assert_eq!(sum, expected);
    println!("sum {}", sum.ok_or("the program failed")?);
    let ratio = interpreted.as_secs_f64() / compiled.as_secs_f64();
    println!("interpreted {interpreted:.2?}, compiled {compiled:.2?}: {ratio:.0} times as fast");
    Ok(())
}
