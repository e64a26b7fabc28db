//! A panic in the compiler costs that one compilation, on whichever thread it happens.

use perigord::runtime::tiers::{Compiler, CompilerFactory, Job, Paused, Prepared, Progress, Refusal};
use perigord::runtime::{Closure, Engine, Expression, Frame, Gc, Node, Nodes, Root, Thread, Thrown, Value};
use perigord::runtime::{in_interpreter, partial};

use crate::tiny::nodes::IsCompiled;
use crate::tiny::{EAGER, Tiny, call, options, returning};

/// The evaluator calls a pure function whose arguments it knows.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct PanicsWhenFolded(i64);

#[partial(crate = perigord::runtime)]
impl PanicsWhenFolded {
    #[boundary(pure)]
    fn panic(&self) -> i64 {
        panic!("planted in a pure function")
    }
}

#[partial(crate = perigord::runtime)]
impl Expression for PanicsWhenFolded {
    fn evaluate(&self, _frame: &Frame) -> Result<Value, Thrown> {
        Ok(Value::int(if in_interpreter() { self.0 } else { self.panic() }))
    }
}

/// The real compiler, but its first compilation panics after partial evaluation.
struct PanicsOnce(Box<dyn Compiler>, bool);

impl Compiler for PanicsOnce {
    fn prepare(&mut self, thread: &Thread, job: &Job, paused: Option<Paused>) -> Result<Prepared, Refusal> {
        let mut prepared = self.0.prepare(thread, job, paused)?;
        if let Progress::Evaluated { finish, .. } = &mut prepared.progress
            && std::mem::take(&mut self.1)
        {
            *finish = Box::new(|_| panic!("planted in the back end"));
        }
        Ok(prepared)
    }
}

/// The victim gives 0 in the interpreter. It must go on doing so, and the next function must be compiled.
fn check(compiler: Option<CompilerFactory>, victim: fn(Nodes<'_>) -> Gc<Closure>) {
    for background in [false, true] {
        let words =
            format!("{EAGER} --engine.BackgroundCompilation={background} --engine.CompilationFailureAction=Silent");
        Engine::new(options(&words), compiler, |_| Tiny).run(|thread| {
            let nodes = Nodes::new(thread, "test");
            let _unit = Root::new(thread, Value::host(nodes.unit()));
            let (victim, next) = (victim(nodes), returning(nodes, 0, nodes.operand(IsCompiled)));
            while thread.statistics().compilations == 0 {
                assert_eq!(call(thread, victim, &[]), [0]);
            }
            while call(thread, next, &[]) == [0] {
                assert_eq!((call(thread, victim, &[]), thread.statistics().failures), (vec![0], 1));
            }
        });
    }
}

#[test]
fn in_partial_evaluation() {
    check(perigord::compiler(), |nodes| returning(nodes, 0, nodes.operand(PanicsWhenFolded(0))));
}

#[test]
fn after_partial_evaluation() {
    let compiler = || -> Box<dyn Compiler> { Box::new(PanicsOnce(perigord_pe::compiler(), true)) };
    let factory = perigord::compiler().map(|factory| CompilerFactory { compiler, ..factory });
    check(factory, |nodes| returning(nodes, 0, nodes.operand(IsCompiled)));
}
