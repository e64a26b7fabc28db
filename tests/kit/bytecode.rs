//! A bytecode loop gives the same results and counts the same steps in every tier, whatever the shape of its jumps.

use perigord_runtime::*;

use crate::machine::Op::{self, *};
use crate::machine::{StackMachine, assemble};
use crate::{engine, options};

const FUEL: usize = 1;
const STATE: usize = 2;
/// The instructions of one block of a generated program.
const BLOCK: usize = 23;

/// Blocks that change a state, and then jump to any two others, so that loops nest and have several entries.
fn program(seed: u64) -> Vec<Op> {
    let mut state = seed;
    let mut below = move |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % limit
    };
    let blocks = 1 + below(5);
    let mut code = Vec::new();
    for _ in 0..blocks {
        code.extend([Load(FUEL), JumpIfZero(blocks * BLOCK), Load(FUEL), Push(-1), Add, Store(FUEL)]);
        code.extend([Load(STATE), Push(3 + below(90) as i64), Multiply, Load(FUEL), Add, Push(10_007), Remainder]);
        code.extend([Store(STATE), Push(below(10_007) as i64), Load(STATE), Less, Skip]);
        code.extend([(); 5].map(|()| Jump(below(blocks) * BLOCK)));
    }
    code.extend([Load(STATE), Return]);
    code
}

fn results(engine: &mut Engine, code: &[Op]) -> Vec<Option<i64>> {
    engine.run(|thread| {
        let function = assemble(thread, 2, code);
        let fuels = (0..300).map(|call| call % 7).chain([5000, 3, 20_000]);
        fuels.map(|fuel| thread.call(function, &[fuel, 1].map(Value::int)).ok()?.first().as_int()).collect()
    })
}

#[test]
fn generated_programs_agree_with_the_interpreter() {
    for seed in 0..24 {
        let code = program(seed);
        let expected = results(&mut engine("--engine.Compilation=false"), &code);
        for arguments in ["", "--engine.StressDeopt=7", "--engine.MultiTier=false"] {
            let mut engine = engine(arguments);
            assert_eq!(results(&mut engine, &code), expected, "{seed} {arguments}");
            let Statistics { compilations, bailouts, failures, .. } = engine.statistics();
            assert!(compilations > 0 && bailouts + failures == 0, "{seed} {arguments}");
        }
    }
}

const COUNT_UP: &[Op] =
    &[Jump(5), Load(2), Push(1), Add, Store(2), Load(2), Load(1), Less, JumpIfZero(10), Jump(1), Load(2), Return];

#[test]
fn one_long_run_goes_over_to_compiled_code() {
    engine("").run(|thread| {
        let limit = 300_000;
        let results = thread.call(assemble(thread, 2, COUNT_UP), &[limit, 0].map(Value::int)).unwrap();
        assert_eq!(results.first().as_int(), Some(limit));
        let counts = inspect::function(thread, "main").unwrap().counts();
        assert!(counts.compilations > 0 && counts.interpreted < 5000, "{counts:?}");
    });
}

#[test]
fn every_tier_counts_the_same_steps() {
    for compiler in [None, perigord::compiler()] {
        for (passes, finishes) in [(19_999, true), (20_000, false)] {
            let mut options = options("");
            options.limits.steps = Some(20_000);
            Engine::new(options, compiler, |_| StackMachine).run(|thread| {
                assert_eq!(thread.call(assemble(thread, 2, COUNT_UP), &[passes, 0].map(Value::int)).is_ok(), finishes);
            });
        }
    }
}

#[test]
#[should_panic = "jumps to 9, which is beyond the end"]
fn a_jump_out_of_the_code_panics() {
    engine("").run(|thread| _ = thread.call(assemble(thread, 0, &[Jump(9)]), &[]));
}
