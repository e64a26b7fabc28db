//! Compiled code can stop in the middle of any method. This interpreter of method graphs finishes the methods that were
//! in flight; whatever they go on to call runs natively.

use perigord_graph::Width;
use smallvec::SmallVec;

use crate::{
    Address, Body, Failure, Instruction, MethodCache, MethodGraph, MethodInfo, MethodPoint, Operand, Reflect, Words,
};

/// The words that a method takes or returns.
pub type Buffer = SmallVec<[u64; 8]>;

/// Registers are on the native stack, where a collector can find the references in them. Few methods have more than these.
const USUAL_REGISTERS: usize = 128;

const MOST_REGISTERS: usize = 4096;

/// A method in flight.
struct Activation<'a> {
    graph: &'a MethodGraph,
    pc: u32,
    registers: &'a mut [u64],
}

/// Finishes methods, innermost first, given the state's values and the frame's address, and returns the results of the
/// last. Each but the first is at a call. With `results`, so is the first, and that call has returned them.
///
/// # Safety
/// The live registers must hold what native execution would have computed by that point.
pub unsafe fn resume<'a>(
    methods: impl Iterator<Item = MethodPoint<'a>>,
    values: &[u64],
    frame: u64,
    results: Option<&[u64]>,
) -> Buffer {
    let mut results = results.map(Buffer::from_slice);
    for method in methods {
        // SAFETY: the caller's promise.
        results = Some(unsafe {
            match method.graph.registers.len() {
                ..=USUAL_REGISTERS => resume_one::<USUAL_REGISTERS>(method, values, frame, results),
                _ => resume_one::<MOST_REGISTERS>(method, values, frame, results),
            }
        });
    }
    results.unwrap_or_default()
}

#[inline(never)]
unsafe fn resume_one<const N: usize>(
    method: MethodPoint,
    values: &[u64],
    frame: u64,
    results: Option<Buffer>,
) -> Buffer {
    let mut registers = SmallVec::<[u64; N]>::new();
    registers.resize(method.graph.registers.len(), 0);
    for &(register, word) in method.registers {
        registers[register as usize] = word.resolve(values, frame);
    }
    let mut activation = Activation { graph: method.graph, pc: method.pc, registers: &mut registers };
    if let Some(results) = &results {
        activation.receive(results);
    }
    // SAFETY: the caller vouches for the registers, and they give each call valid arguments.
    unsafe { activation.finish(&mut |method, words, count| call_shim(method, words, count)) }
}

/// Runs a method by interpreting its graph and those of all the partial methods that it calls, to test them.
///
/// # Safety
/// `arguments` must be the words of valid arguments.
///
/// # Panics
/// If a graph cannot be built.
pub unsafe fn interpret(cache: &mut MethodCache, method: &'static MethodInfo, arguments: &[u64]) -> Buffer {
    let graph = cache.graph(method).unwrap_or_else(|error| panic!("{error}"));
    let mut registers = vec![0; graph.registers.len()];
    registers[..graph.parameters].copy_from_slice(arguments);
    let mut activation = Activation { graph: &graph, pc: 0, registers: &mut registers };
    // SAFETY: the caller vouches for the arguments, and they give each call valid arguments.
    unsafe {
        activation.finish(&mut |mut method, words, count| {
            if let Body::Virtual(resolver, _) = method.body {
                method = resolver.resolve(words);
                words.drain(1..resolver.receiver_words);
            }
            match method.body {
                Body::Partial(_) => *words = interpret(cache, method, words),
                _ => call_shim(method, words, count),
            }
        })
    }
}

/// Replaces the arguments in `words` by the `count` results of the native function.
///
/// # Safety
/// They must be the words of valid arguments, and `count` the number of its result's words.
pub unsafe fn call_shim(method: &MethodInfo, words: &mut Buffer, count: usize) {
    words.resize(words.len().max(count), 0);
    // SAFETY: the buffer holds the arguments, and has room for the results.
    unsafe { (method.shim)(words.as_mut_ptr()) };
    words.truncate(count);
}

/// Reads a word from memory.
///
/// # Safety
/// The address must be aligned and readable for the width.
#[inline]
pub unsafe fn read_word(address: u64, width: Width) -> u64 {
    // SAFETY: the caller vouches for the address.
    width.extend(unsafe {
        match width.bytes() {
            1 => (address as *const u8).read().into(),
            2 => (address as *const u16).read().into(),
            4 => (address as *const u32).read().into(),
            _ => (address as *const u64).read(),
        }
    })
}

/// Writes a word to memory.
///
/// # Safety
/// The address must be aligned and writable for the width.
pub unsafe fn write_word(address: u64, width: Width, word: u64) {
    // SAFETY: the caller vouches for the address.
    unsafe {
        match width.bytes() {
            1 => (address as *mut u8).write(word as u8),
            2 => (address as *mut u16).write(word as u16),
            4 => (address as *mut u32).write(word as u32),
            _ => (address as *mut u64).write(word),
        }
    }
}

impl Activation<'_> {
    #[inline(always)]
    fn get(&self, operand: Operand) -> u64 {
        match operand {
            Operand::Register(register) => self.registers[register as usize],
            Operand::Constant(index) => self.graph.constants[index as usize].1,
        }
    }

    #[inline(always)]
    fn get_all(&self, operands: &[Operand]) -> Buffer {
        let mut words = Buffer::new();
        operands.iter().for_each(|&operand| words.push(self.get(operand)));
        words
    }

    fn locate(&self, address: Address) -> u64 {
        self.get(address.base).wrapping_add_signed(address.offset.into())
    }

    fn receive(&mut self, results: &[u64]) {
        let written = self.graph.written(self.pc);
        debug_assert_eq!(written.len(), results.len());
        // There are too few words to be worth a call of `memcpy`.
        written.zip(results).for_each(|(register, &word)| self.registers[register as usize] = word);
        self.pc += 1;
    }

    #[cold]
    unsafe fn fail(&self, mut words: Buffer, failure: Failure) -> ! {
        let (info, line) = (self.graph.info, self.graph.lines[self.pc as usize]);
        let text = match failure {
            Failure::Check(text) if words.is_empty() => text.to_owned(),
            // SAFETY: they are the words that the failure takes.
            Failure::Check(text) => {
                format!("{}: {text}", unsafe { <&str>::rebuild(&mut Words::new(words.as_mut_ptr())) })
            }
            Failure::Native(raise) => {
                // SAFETY: as above.
                unsafe { raise(words.as_mut_ptr()) };
                "an assertion failed, and then held".to_owned()
            }
        };
        panic!("{text}, in {} at {}:{line}", info.name, info.file)
    }

    unsafe fn finish(&mut self, call: &mut dyn FnMut(&'static MethodInfo, &mut Buffer, usize)) -> Buffer {
        loop {
            let mut next = self.pc + 1;
            match self.graph.code[self.pc as usize] {
                Instruction::Move(to, from) => self.registers[to as usize] = self.get(from),
                Instruction::Unary(to, op, a) => self.registers[to as usize] = op.apply(self.get(a)),
                Instruction::Binary(to, op, a, b) => self.registers[to as usize] = op.apply(self.get(a), self.get(b)),
                Instruction::Select(to, condition, a, b) => {
                    self.registers[to as usize] = self.get(if self.get(condition) != 0 { a } else { b });
                }
                Instruction::Load(to, address, _) => {
                    // SAFETY: the native method makes the same read.
                    self.registers[to as usize] = unsafe { read_word(self.locate(address), address.width) };
                }
                Instruction::Store(address, value) => {
                    // SAFETY: the native method makes the same write.
                    unsafe { write_word(self.locate(address), address.width, self.get(value)) };
                }
                Instruction::Branch { condition, expected, otherwise } => {
                    if (self.get(condition) != 0) != expected {
                        next = otherwise;
                    }
                }
                Instruction::Jump(target) | Instruction::Repeat(target) => next = target,
                Instruction::Loop { .. } => {}
                Instruction::Call { method, arguments, count, .. } => {
                    let mut words = self.get_all(self.graph.operands(arguments));
                    call(method, &mut words, count as usize);
                    self.receive(&words);
                }
                Instruction::Return(list) => return self.get_all(self.graph.operands(list)),
                // SAFETY: the caller vouches for the registers.
                Instruction::Panic(list, failure) => unsafe {
                    self.fail(self.get_all(self.graph.operands(list)), failure)
                },
            }
            self.pc = next;
        }
    }
}
