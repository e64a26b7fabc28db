//! Reading a compiled frame through its side tables, for the collector, for stack traces and for deoptimization.

use std::rc::Rc;

use perigord_graph::abi::{MachineCode, Recipe, Site, Source};
use perigord_method::{PointWord, ResumePoint, write_word};

use crate::core::frame::is_shown;
use crate::core::function::closure::Closure;
use crate::core::function::target::CallTarget;
use crate::core::stack::{Rebuilt, RebuiltActivation};
use crate::core::value::{Tag, Value};
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::thread::Thread;
use crate::tiers::code::{Code, Outline};

/// A native frame of compiled code that is stopped at a site. It holds one activation, and those inlined into it.
#[derive(Clone)]
pub(crate) struct CompiledFrame {
    pub(crate) code: Rc<Code>,
    site: usize,
    pub(crate) stack_pointer: usize,
    /// 0 unless the frame is in a hook.
    registers: usize,
}

impl Thread {
    /// Of the frame that [`Thread::compiled_frame_at`] would give.
    #[inline(always)]
    pub(crate) fn outline_at(&self, stack_pointer: usize) -> Option<Outline> {
        if stack_pointer == 0 {
            return None;
        }
        // SAFETY: an exit, or the caller's stack pointer, has a return address below it.
        let address = unsafe { *(stack_pointer as *const usize).sub(1) };
        let known = self.jit.codes.outline(address).unwrap_or_else(|| self.make_outline(stack_pointer, address));
        (known.size != 0).then_some(known)
    }

    #[cold]
    fn make_outline(&self, stack_pointer: usize, address: usize) -> Outline {
        let mut outline = Outline::default();
        if let Some(frame) = self.compiled_frame_at(stack_pointer) {
            (outline.size, outline.activations) = (frame.machine().frame_size, frame.activations() as u32);
            let sites = (0..frame.activations()).map(|index| frame.point(index).site);
            outline.innermost = sites.clone().next_back().unwrap_or(0);
            for site in sites.filter(|&site| is_shown(site)) {
                (outline.calls, outline.sites) = (outline.calls + 1, outline.sites | site);
            }
        }
        self.jit.codes.keep_outline(address, outline);
        outline
    }

    /// The frame with this stack pointer, unless the return address below it is not in compiled code.
    #[inline]
    pub(crate) fn compiled_frame_at(&self, stack_pointer: usize) -> Option<CompiledFrame> {
        if stack_pointer == 0 {
            return None;
        }
        // SAFETY: an exit, or the caller's stack pointer, has a return address below it.
        let address = unsafe { *(stack_pointer as *const usize).sub(1) };
        let (code, site) = self.jit.codes.site_of_frame(stack_pointer, address)?;
        let (exit, registers) = self.jit.registers.get();
        let registers = if exit == stack_pointer { registers } else { 0 };
        Some(CompiledFrame { code, site, stack_pointer, registers })
    }
}

impl CompiledFrame {
    #[inline]
    fn machine(&self) -> &MachineCode {
        &self.code.installed.get().expect("code that runs is installed").1
    }

    #[inline]
    pub(crate) fn site(&self) -> &Site {
        &self.machine().sites[self.site]
    }

    pub(crate) fn callers_stack_pointer(&self) -> usize {
        self.stack_pointer + self.machine().frame_size as usize
    }

    #[inline]
    pub(crate) fn activations(&self) -> usize {
        self.site().frames.len()
    }

    #[inline]
    pub(crate) fn point(&self, activation: usize) -> ResumePoint<'_> {
        self.code.points().get(self.site().frames[activation].0)
    }

    /// Whether the activation stands for a tail call of its own function.
    pub(crate) fn has_repeated(&self, activation: usize) -> bool {
        match self.point(activation).has_repeated {
            PointWord::Open(index) => self.read(self.site().frames[activation].1[index as usize], &[]) != Some(0),
            word => word != PointWord::Constant(0),
        }
    }

    /// None if the word is the address of a virtual object that is not in `objects`.
    pub(crate) fn read(&self, source: Source, objects: &[usize]) -> Option<u64> {
        Some(match source {
            Source::Constant(index) => self.machine().constants[index as usize],
            // SAFETY: only a site that is in a hook names registers, and the hook has them.
            Source::Register(index) => unsafe { *(self.registers as *const u64).add(index.into()) },
            // SAFETY: the slot is in the frame.
            Source::Stack(offset) => unsafe { *((self.stack_pointer + offset as usize) as *const u64) },
            Source::Recipe(index) => match self.machine().recipes[index as usize] {
                Recipe::Unary(op, a) => op.apply(self.read(a, objects)?),
                Recipe::Binary(op, a, b) => op.apply(self.read(a, objects)?, self.read(b, objects)?),
                Recipe::Virtual { index, offset } => {
                    objects.get(index as usize)?.wrapping_add_signed(offset as isize) as u64
                }
            },
        })
    }

    /// None if the slot holds a virtual object that is not in `objects`.
    pub(crate) fn slot(&self, activation: usize, slot: usize, objects: &[usize]) -> Option<Value> {
        let [tag, payload] = self.point(activation).slots[slot].map(|word| match word {
            PointWord::Constant(word) => Some(word),
            PointWord::Open(index) => self.read(self.site().frames[activation].1[index as usize], objects),
            PointWord::Frame => None,
        });
        // SAFETY: the words are those of a value.
        Some(unsafe { Value::from_parts(Tag::from_word(tag?), payload?) })
    }

    /// Makes the site's virtual objects in the memory that `place` gives for each size.
    fn build_objects(&self, place: impl FnMut(usize) -> usize) -> Vec<usize> {
        let recipes = &self.site().objects;
        let objects: Vec<_> = recipes.iter().map(|object| object.size as usize).map(place).collect();
        for (recipe, &address) in recipes.iter().zip(&objects) {
            for &(offset, width, source) in &recipe.fields {
                let word = self.read(source, &objects).expect("every object has its place");
                // SAFETY: the field is within the object.
                unsafe { write_word((address + offset as usize) as u64, width, word) };
            }
        }
        objects
    }

    /// Copies of the virtual objects, outside the heap, which last as long as `scratch`.
    fn copy_objects(&self, scratch: &mut Vec<Vec<u64>>) -> Vec<usize> {
        self.build_objects(|size| {
            let mut words = vec![0; size / 8];
            let address = words.as_mut_ptr() as usize;
            scratch.push(words);
            address
        })
    }

    /// The code of an activation, even if its closure is virtual.
    pub(crate) fn target(&self, activation: usize) -> Gc<CallTarget> {
        if let [_, PointWord::Constant(function)] = self.point(activation).slots[0] {
            // SAFETY: slot 0 holds a function.
            return unsafe { Gc::<Closure>::from_address(function as usize) }.target();
        }
        let mut scratch = Vec::new();
        let function =
            self.slot(activation, 0, &[]).or_else(|| self.slot(activation, 0, &self.copy_objects(&mut scratch)));
        function.and_then(Value::as_function).as_deref().map(Closure::target).expect("slot 0 holds a function")
    }

    /// Allocates the virtual objects, and reads everything. The code must not go on with this frame afterwards.
    pub(crate) fn rebuild(&self, thread: &Thread) -> Rebuilt {
        let objects = self.build_objects(|size| thread.reserve(size));
        let known = "every object was made";
        let activations = self.site().frames.iter().enumerate().map(|(index, (_, sources))| RebuiltActivation {
            values: sources.iter().map(|&source| self.read(source, &objects).expect(known)).collect(),
            slots: (0..self.point(index).slots.len())
                .map(|slot| self.slot(index, slot, &objects).expect(known))
                .collect(),
        });
        Rebuilt { stack_pointer: self.stack_pointer, activations: activations.collect() }
    }

    /// Makes the frame deoptimize when it is returned to.
    pub(crate) fn condemn(&self, thread: &Thread) {
        thread.invalidate(&self.code, "one of its frames was inspected");
    }

    /// The roots are what the interpreter's frames would hold. A virtual object holds what its copy does.
    pub(crate) fn trace(&self, rebuilt: Option<&Rebuilt>, tracer: &mut Tracer) {
        self.code.on_stack.set(self.code.on_stack.get() || tracer.marks_for_cycle());
        self.code.target.trace(tracer);
        if let Some(rebuilt) = rebuilt {
            return rebuilt.activations.iter().for_each(|activation| activation.slots.trace(tracer));
        }
        let objects = self.copy_objects(&mut tracer.scratch);
        tracer.scan_copies(&objects);
        for activation in 0..self.activations() {
            let slots = self.point(activation).slots.len();
            tracer.extra_work += 64 + 16 * slots;
            (0..slots).for_each(|slot| self.slot(activation, slot, &objects).trace(tracer));
        }
    }
}
