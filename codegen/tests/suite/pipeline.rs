//! The optimizer's random programs, inlined, optimized and compiled, against its interpreter on the originals.
//!
//! The interpreter's machine also serves as the runtime of the compiled code. Each hook copies the real heap into it,
//! lets it record and act, and copies the heap back. So both runs are described in the same words: objects by their
//! contents, and a stack by its states, with the virtual objects rebuilt from the side tables.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use perigord_codegen::Settings;
use perigord_graph::abi::Effort;
use perigord_graph::abi::{Hooks, Pair, UNREMEMBERED};
use perigord_graph::{Effects, Graph, Kind, Op};

use super::engine::{HOOKS, Thread};
use super::graphs::seeds;
use super::optimizer::cases::Case;
use super::optimizer::machine::{
    GLOBAL, HEAP, Machine, OBJECT_SIZE, Observation, POINTER, STRIDE, observe, pointer_for,
};
use super::optimizer::programs::Random;
use crate::destroy_volatile_registers;

const SIZE: usize = OBJECT_SIZE as usize;
const MAX_OBJECTS: usize = 100_000;

/// Compiled code and its heap, in which objects lie side by side.
struct World {
    thread: Box<Thread>,
    heap: Rc<[Cell<u64>]>,
    machine: RefCell<Machine<'static>>,
    /// The interpreter ends a run at a deoptimization. Compiled callers go on, unobserved.
    has_deoptimized: Cell<bool>,
}

thread_local! {
    /// A host function is given no thread.
    static WORLD: RefCell<Option<Rc<World>>> = const { RefCell::new(None) };
}

fn world() -> Rc<World> {
    WORLD.with_borrow(Clone::clone).expect("compiled code is running")
}

impl World {
    fn start(&self) -> u64 {
        self.heap.as_ptr() as u64
    }

    fn to_machine(&self, word: u64) -> u64 {
        match word.wrapping_sub(self.start()) {
            at if at < size_of_val(&*self.heap) as u64 => HEAP + at / SIZE as u64 * STRIDE + at % SIZE as u64,
            _ => word,
        }
    }

    fn to_real(&self, word: u64) -> u64 {
        match word.wrapping_sub(HEAP) {
            at if at < MAX_OBJECTS as u64 * STRIDE => self.start() + at / STRIDE * SIZE as u64 + at % STRIDE,
            _ => word,
        }
    }

    fn objects(&self) -> impl Iterator<Item = &[Cell<u64>]> {
        self.heap[..(self.thread.cursor.get() - self.start() as usize) / 8].chunks(SIZE / 8)
    }

    /// Lets the machine act on the real heap.
    fn act<R>(&self, action: impl FnOnce(&mut Machine) -> R) -> R {
        let machine = &mut *self.machine.borrow_mut();
        let read = |words: &[Cell<u64>]| {
            let mut bytes: Vec<u8> = words.iter().flat_map(|word| self.to_machine(word.get()).to_le_bytes()).collect();
            bytes[0] = 0;
            bytes
        };
        let before = std::mem::replace(&mut machine.objects, self.objects().map(read).collect());
        let pointer = POINTER as usize..POINTER as usize + 8;
        let changed = |&index: &usize| before[index][pointer.clone()] != machine.objects[index][pointer.clone()];
        machine.dirty.extend((0..machine.first_young).filter(changed));
        let count = machine.objects.len();
        let result = action(machine);
        // The virtual objects that it rebuilt are not in the real heap.
        machine.first_young = machine.first_young.min(count);
        self.write_back(machine);
        result
    }

    fn write_back(&self, machine: &Machine) {
        for (index, (words, bytes)) in self.objects().zip(&machine.objects).enumerate() {
            words
                .iter()
                .zip(bytes.as_chunks().0)
                .for_each(|(word, &bytes)| word.set(self.to_real(u64::from_le_bytes(bytes))));
            if index < machine.first_young && !machine.remembered.contains(&index) {
                words[0].set(words[0].get() | u64::from(UNREMEMBERED));
            }
        }
    }

    /// The points and the words of all states, outermost first.
    fn stack(&self, machine: &mut Machine, registers: Option<*const u64>) -> Vec<u64> {
        let mut stack = Vec::new();
        for frame in self.thread.frames(registers).collect::<Vec<_>>().iter().rev() {
            let objects: Vec<_> = frame.site().objects.iter().map(|object| machine.allocate(object.size)).collect();
            let read = |source| self.to_machine(frame.read(source, &objects));
            for (object, address) in frame.site().objects.iter().zip(&objects) {
                for &(offset, width, source) in &object.fields {
                    machine.write(address + u64::from(offset), width, read(source));
                }
            }
            for (point, sources) in &frame.site().frames {
                stack.push(point.0.into());
                stack.extend(sources.iter().map(|&source| read(source)));
            }
        }
        stack
    }

    /// `entries` are those of the targets that the graph may call.
    fn install(&self, mut graph: Graph, entries: &[usize], effort: Effort) -> usize {
        let shims = [host::<0>, host::<1>, host::<2>, host::<3>, host::<4>, host::<5>];
        for value in graph.ops.keys().collect::<Vec<_>>() {
            let mut op = graph.ops[value].clone();
            match &mut op {
                Op::Const(_, bits) => *bits = self.to_real(*bits),
                Op::CallHost(call) => call.shim = shims[call.effects as usize] as usize,
                Op::CallGuest(call) => {
                    // A call that was inlined may be left behind in no block, and is not compiled.
                    let entry = graph.as_constant(call.function).and_then(|target| entries.get(target as usize));
                    call.entry = graph.constant(Kind::Word, entry.map_or(0, |&entry| entry as u64));
                }
                _ => {}
            }
            graph.ops[value] = op;
        }
        self.thread.install_with(&graph, effort)
    }

    fn observe(&self, entry: usize, number: u64) -> Observation {
        let machine = Machine::new(&[]);
        self.thread.cursor.set(self.start() as usize + SIZE * machine.objects.len());
        self.thread.limit.set(0);
        self.write_back(&machine);
        self.machine.replace(machine);
        let (tag, payload) = self.thread.call(entry, &[number, self.to_real(pointer_for(number))]);
        let results = (!self.has_deoptimized.take()).then(|| self.act(|_| [tag, self.to_machine(payload)]));
        self.machine.take().finish(results)
    }
}

// Leaves room for two more objects, so that both paths of an allocation are taken.
perigord_graph::host_function! {
    fn allocate(_: usize, size: usize) -> usize {
        let world = world();
        let object = world.thread.cursor.replace(world.thread.cursor.get() + size);
        world.thread.limit.set(object + size + 2 * SIZE);
        assert!(world.thread.limit.get() - world.start() as usize <= size_of_val(&*world.heap));
        destroy_volatile_registers();
        object
    }
}

perigord_graph::host_function! {
    fn remember(_: usize, object: usize) {
        let world = world();
        world.machine.borrow_mut().remembered.insert((object - world.start() as usize) / SIZE);
        destroy_volatile_registers();
    }
}

perigord_graph::host_function! {
    fn poll(_: usize, _: *const u64) -> bool {
        let world = world();
        if !world.has_deoptimized.get() {
            world.act(|machine| machine.safepoint());
        }
        destroy_volatile_registers();
        false
    }
}

perigord_graph::host_function! {
    fn deoptimize(_: usize, registers: *const u64) -> Pair {
        let world = world();
        if !world.has_deoptimized.replace(true) {
            world.act(|machine| {
                let stack = world.stack(machine, Some(registers));
                machine.record("deoptimize", &[], &stack);
            });
        }
        Pair { tag: 0, payload: world.to_real(GLOBAL) }
    }
}

perigord_graph::host_function! {
    fn host<const EFFECTS: usize>(buffer: &mut [u64; 2]) {
        let (world, effects) = (world(), Effects::ALL[EFFECTS]);
        if !world.has_deoptimized.get() {
            buffer[0] = world.act(|machine| {
                let stack = if effects.needs_state() { world.stack(machine, None) } else { Vec::new() };
                machine.host(effects, [buffer[0], world.to_machine(buffer[1])], &stack)
            });
        }
        destroy_volatile_registers();
    }
}

/// Compiled code makes several objects in one bump, so only a common size tells where each begins.
fn make_objects_alike(graph: &mut Graph) {
    for block in graph.blocks.values_mut() {
        block
            .body
            .retain(|&mut value| !matches!(graph.ops[value], Op::Store(access, _) if access.offset == SIZE as i32));
    }
    for op in graph.ops.values_mut() {
        if let Op::Alloc { size } = op {
            *size = OBJECT_SIZE;
        }
    }
}

#[test]
fn programs_do_the_same_after_inlining_optimization_and_compilation() {
    let heap: Rc<[Cell<u64>]> = vec![Cell::new(0); MAX_OBJECTS * SIZE / 8].into();
    for seed in seeds() {
        let settings = Settings { baseline: seed % 5 == 0, verify: true, stress: false };
        let thread = Thread::with_hooks(settings, Hooks { allocate, remember, poll, deoptimize, ..HOOKS });
        thread.poll_limit.set(usize::MAX);
        let world =
            Rc::new(World { thread, heap: heap.clone(), machine: RefCell::default(), has_deoptimized: false.into() });
        WORLD.set(Some(world.clone()));

        let mut random = Random(seed);
        let Case { graphs, optimized } = Case::new(&mut random, make_objects_alike);
        let (original, callees) = graphs.split_last().expect("there is a root");
        let mut entries = Vec::new();
        for callee in callees {
            let callee = perigord_opt::optimize(callee.clone(), &Default::default()).unwrap();
            entries.push(world.install(callee, &entries, Effort::Quick));
        }
        let entry =
            world.install(optimized.clone(), &entries, if seed % 3 == 0 { Effort::Quick } else { Effort::Thorough });
        for _ in 0..4 {
            let number = random.number();
            let (expected, actual) =
                (observe(original, &graphs, callees.len() as u64, number), world.observe(entry, number));
            assert!(
                expected.admits(&actual),
                "seed {seed}, input {number}:\n{original}\n{optimized}\n{:#?}\n{:#?}",
                expected.events,
                actual.events
            );
        }
    }
}
