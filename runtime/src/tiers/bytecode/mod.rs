//! A loop that dispatches on a program counter. In compiled code the counter is a constant, so the dispatch folds away, and
//! the passes that reach one instruction are merged. What is left is the control flow of the guest's program.

pub(crate) mod plan;

use std::cell::{Cell, OnceCell, RefCell};

use perigord_macros::{Fields, partial};
use perigord_method::Reflect;

use crate::core::directives::{explode, in_interpreter, is_profiling, transfer_to_interpreter};
use crate::core::frame::Frame;
use crate::core::function::counters::Compilable;
use crate::core::function::target::CallTarget;
use crate::core::nodes::part::Visitor;
use crate::core::nodes::{Flow, Label, Node, Statement};
use crate::core::values::Thrown;
use crate::heap::pointer::Gc;
use crate::thread::Thread;
use crate::tiers::bytecode::plan::{Edges, Item, plan};
use crate::tiers::loops::unpack;

/// A node that runs one instruction at a time. [`BytecodeLoop`] runs it.
#[partial]
pub trait Bytecode: Node {
    /// Runs the instruction at `pc`, which is a constant in compiled code.
    ///
    /// [`Flow::Normal`] goes on at `pc + 1`, and [`Flow::Jump`] at its label. [`Flow::Break`] ends the loop, as does going on
    /// at the end of the code. All state is in the frame, whose top at each instruction must always be the same.
    fn step(&self, frame: &Frame, pc: usize) -> Result<Flow, Thrown>;
}

/// A statement that runs [`Bytecode`] from the instruction 0. Each jump backwards is a pass of a loop: it polls, counts as
/// a step, and may go over to compiled code. Only the jumps that have been taken are compiled.
#[derive(Fields)]
pub struct BytecodeLoop<B: Bytecode + Reflect> {
    body: B,
    instructions: Box<[Instruction<B>]>,
    length: usize,
    edges: RefCell<Edges>,
    /// Compiled code, and the methods that it has in flight, refer to its plan.
    plans: RefCell<Vec<Box<[Item]>>>,
    site: u32,
    /// The copy of a function that it is in. The frame knows only the original.
    copy: Option<Gc<CallTarget>>,
}

struct Instruction<B: Bytecode + Reflect> {
    /// Two of its successors, so that few passes look at the edges.
    recent: [Cell<u32>; 2],
    head: OnceCell<Box<Head<B>>>,
}

/// The rest of the program, from the target of a jump backwards. It is what is compiled in mid-run.
#[derive(Fields)]
struct Head<B: Bytecode + Reflect> {
    owner: &'static BytecodeLoop<B>,
    pc: usize,
    tiers: Compilable,
}

impl<B: Bytecode + Reflect> BytecodeLoop<B> {
    /// Every program counter is below `length`. `site` is where the frame is between passes: see [`Frame::at`].
    pub fn new(thread: &Thread, site: u32, length: usize, body: B) -> Self {
        assert!(length < u32::MAX as usize, "a bytecode loop has fewer than 2^32 instructions");
        let instruction = |_| Instruction { recent: [const { Cell::new(u32::MAX) }; 2], head: OnceCell::new() };
        thread.charge(length * size_of::<Instruction<B>>());
        let (instructions, copy) = ((0..length).map(instruction).collect(), thread.jit.splitter.building.get());
        BytecodeLoop { body, instructions, length, edges: RefCell::default(), plans: RefCell::default(), site, copy }
    }

    /// The node that runs the instructions.
    pub fn body(&self) -> &B {
        &self.body
    }

    fn head(&self, thread: &Thread, pc: usize) -> &Head<B> {
        self.instructions[pc].head.get_or_init(|| {
            // SAFETY: a node that runs is in its unit's arena, and this one owns the head.
            let owner = unsafe { &*std::ptr::from_ref(self) };
            Box::new(Head { owner, pc, tiers: Compilable::of_loop(thread) })
        })
    }

    #[cold]
    fn add_edge(&self, from: usize, to: usize) {
        assert!(to <= self.length, "the instruction at {from} jumps to {to}, which is beyond the end of the code");
        let [first, second] = &self.instructions[from].recent;
        second.set(first.replace(to as u32));
        self.edges.borrow_mut().entry(from).or_default().insert(to);
    }
}

#[partial]
impl<B: Bytecode + Reflect> BytecodeLoop<B> {
    #[inline(always)]
    fn owner(&self, frame: &Frame) -> Gc<CallTarget> {
        self.copy.unwrap_or(frame.function().target())
    }

    #[boundary(writes)]
    #[inline(always)]
    fn note_edge(&self, from: usize, to: usize) {
        if !self.instructions[from].recent.iter().any(|known| known.get() as usize == to) {
            self.add_edge(from, to);
        }
    }

    #[boundary]
    fn interpret(&self, frame: &Frame, mut pc: usize) -> Result<Flow, Thrown> {
        let (thread, mut trips) = (frame.thread(), 0);
        let flow = loop {
            if pc == self.length {
                break Ok(Flow::Normal);
            }
            let to = match self.body.step(frame, pc) {
                Ok(Flow::Normal) => pc + 1,
                Ok(Flow::Jump(label)) => label.0 as usize,
                Ok(Flow::Break) => break Ok(Flow::Normal),
                other => break other,
            };
            self.note_edge(pc, to);
            if std::mem::replace(&mut pc, to) < to {
                continue;
            }
            trips += 1;
            self.end_pass(frame)?;
            let head = self.head(thread, pc);
            if head.tiers.count_interpreted()
                && let Some(result) = thread.loop_is_hot(frame, self.owner(frame), head, &head.tiers, trips)
            {
                match unpack(result) {
                    Ok(Flow::Jump(label)) => pc = label.0 as usize,
                    flow => break flow,
                }
            }
        };
        self.owner(frame).tiers.add(trips);
        flow
    }

    #[inline(always)]
    fn end_pass(&self, frame: &Frame) -> Result<(), Thrown> {
        frame.at(self.site);
        if frame.thread().counts_steps() {
            frame.thread().step()?;
        }
        frame.poll()
    }

    /// Only the evaluator calls this. An old plan is as right as a new one: it leaves compiled code at an edge that it lacks.
    #[boundary(pure)]
    fn plan_from(&self, entry: usize) -> &[Item] {
        let mut plans = self.plans.borrow_mut();
        plans.push(plan(&self.edges.borrow(), entry, self.length).unwrap_or_default());
        // SAFETY: the items never move, and are dropped with this node.
        unsafe { &*std::ptr::from_ref::<[Item]>(&plans[plans.len() - 1]) }
    }

    /// In compiled code, runs the program from `entry`. A jump is where the interpreter goes on after a deoptimization.
    fn run_from(&self, frame: &Frame, entry: usize) -> Result<Flow, Thrown> {
        match self.follow(frame, self.plan_from(entry), Label(entry as u64))? {
            Flow::Jump(label) => {
                transfer_to_interpreter();
                Ok(Flow::Jump(label))
            }
            other => Ok(other),
        }
    }

    /// The evaluator keeps apart the paths whose labels differ. Each waits until the scan comes to its instruction.
    fn follow(&self, frame: &Frame, items: &[Item], start: Label) -> Result<Flow, Thrown> {
        let mut next = start;
        for item in explode(items) {
            if in_interpreter() {
                break;
            }
            if next.0 == item.pc as u64 {
                match if item.body.is_empty() { self.pass(frame, item)? } else { self.repeat(frame, item)? } {
                    Flow::Jump(label) => next = label,
                    other => return Ok(other),
                }
            }
        }
        Ok(Flow::Jump(next))
    }

    fn repeat(&self, frame: &Frame, head: &Item) -> Result<Flow, Thrown> {
        loop {
            match self.follow(frame, &head.body, Label(head.pc as u64))? {
                Flow::Jump(label) if label.0 == head.pc as u64 && !in_interpreter() => {}
                other => return Ok(other),
            }
        }
    }

    fn pass(&self, frame: &Frame, item: &Item) -> Result<Flow, Thrown> {
        let to = match B::step(&self.body, frame, item.pc)? {
            Flow::Normal => item.pc + 1,
            Flow::Jump(label) => label.0 as usize,
            Flow::Break => return Ok(Flow::Normal),
            other => return Ok(other),
        };
        // Where the instruction computes its target, this is a switch that makes it a constant again.
        for known in explode(item.successors.iter().copied()) {
            if to == known {
                return self.go_on(frame, item.pc, known);
            }
        }
        transfer_to_interpreter();
        self.note_edge(item.pc, to);
        self.go_on(frame, item.pc, to)
    }

    fn go_on(&self, frame: &Frame, from: usize, to: usize) -> Result<Flow, Thrown> {
        if to <= from {
            let owner = self.owner(frame);
            if is_profiling() && owner.tiers.count() && self.should_leave(frame.thread(), owner, to, frame.top()) {
                transfer_to_interpreter();
            }
            self.end_pass(frame)?;
        }
        Ok(if to == self.length { Flow::Normal } else { Flow::Jump(Label(to as u64)) })
    }

    #[boundary(invalidates)]
    fn should_leave(&self, thread: &Thread, owner: Gc<CallTarget>, pc: usize, slots: usize) -> bool {
        let head = self.head(thread, pc);
        thread.first_tier_loop_is_hot(owner, head, &head.tiers, slots, self.site)
    }
}

#[partial]
impl<B: Bytecode + Reflect> Statement for BytecodeLoop<B> {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        if self.length == 0 {
            return Ok(Flow::Normal);
        }
        if in_interpreter() {
            return self.interpret(frame, 0);
        }
        match self.run_from(frame, 0)? {
            Flow::Jump(label) => self.interpret(frame, label.0 as usize),
            other => Ok(other),
        }
    }
}

#[partial]
impl<B: Bytecode + Reflect> Statement for Head<B> {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        self.owner.run_from(frame, self.pc)
    }
}

// SAFETY: the body is all that it holds but the copy, which its unit holds too.
unsafe impl<B: Bytecode + Reflect> Node for BytecodeLoop<B> {
    fn name(&self) -> &'static str {
        "BytecodeLoop"
    }

    fn visit(&self, visitor: &mut dyn Visitor) {
        visitor.site(self.site);
        visitor.stands_for(self.edges.borrow().len() as u32);
        self.body.visit(visitor);
    }
}

// SAFETY: it holds nothing of its own.
unsafe impl<B: Bytecode + Reflect> Node for Head<B> {
    fn name(&self) -> &'static str {
        self.owner.name()
    }

    fn visit(&self, visitor: &mut dyn Visitor) {
        self.owner.visit(visitor);
    }
}
