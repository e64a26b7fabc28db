//! A chunk while the parser or the reader of binary chunks makes it, and the memory that this takes.

use bumpalo::Bump;
use perigord_runtime::instrument::Span;

use super::packed::{MAX_PACKED_BYTES, Tables};
use super::strings::Texts;
use super::tree::{Chunk, Function, Functions, Guarded, Stat};

/// How many bytes of input are read between two questions about memory.
const STRIDE: usize = 16 * 1024;
/// About what ordinary code takes in the arena for each byte of its source.
const TREE_BYTES_PER_BYTE: usize = 3;
const MIN_FIRST_ARENA: usize = 448;
const MAX_FIRST_ARENA: usize = 64 * 1024;

/// Says whether a chunk that is being made may take this many bytes.
pub type HasRoom<'a> = &'a dyn Fn(usize) -> bool;

pub(super) struct Draft<'a> {
    pub(super) arena: &'a Bump,
    pub(super) functions: Vec<Function<'a>>,
    pub(super) tables: Tables<'a>,
    /// Those of the open blocks, outermost first.
    pub(super) statements: Vec<Stat<'a>>,
    /// Those of the open `if` statements.
    pub(super) arms: Vec<Guarded<'a>>,
    /// What the finished functions have outside the arena, and what they have in it.
    outside_bytes: usize,
    finished_bytes: usize,
    next_question: usize,
}

/// What a chunk has besides its functions.
pub(super) struct Outline {
    pub(super) source: Box<[u8]>,
    pub(super) strings: Texts,
    pub(super) spans: Vec<Span>,
    pub(super) constant_changes: Vec<super::tree::ConstantChange>,
    pub(super) stripped: bool,
}

fn used(arena: &Bump) -> usize {
    arena.allocated_bytes() - arena.chunk_capacity()
}

/// Moves the top of a stack to the arena.
pub(super) fn take_from<'a, T: Copy>(stack: &mut Vec<T>, first: usize, arena: &'a Bump) -> &'a [T] {
    let items = arena.alloc_slice_copy(&stack[first..]);
    stack.truncate(first);
    items
}

/// Makes a chunk from an input of this length.
pub(super) fn chunk<E>(
    length: usize,
    make: impl for<'a> FnOnce(Draft<'a>) -> Result<(Draft<'a>, Outline), E>,
) -> Result<Chunk, E> {
    let arena = Bump::with_capacity(length.saturating_mul(TREE_BYTES_PER_BYTE).clamp(MIN_FIRST_ARENA, MAX_FIRST_ARENA));
    let mut rest = None;
    let functions = Functions::try_new(self_cell::MutBorrow::new(arena), |arena| {
        let arena = &*arena.borrow_mut();
        let (functions, tables, statements, arms) = (Vec::with_capacity(1), Tables::default(), Vec::new(), Vec::new());
        let (outside_bytes, finished_bytes, next_question) = (0, 0, STRIDE);
        let (draft, outline) =
            make(Draft { arena, functions, tables, statements, arms, outside_bytes, finished_bytes, next_question })?;
        rest = Some((outline, draft.footprint(), draft.tables.data));
        Ok(draft.functions)
    })?;
    let (Outline { source, strings, spans, constant_changes, stripped }, footprint, data) =
        rest.expect("the functions have been made");
    let footprint = footprint + source.len() + strings.footprint() + size_of_val(&spans[..]);
    Ok(Chunk { source, strings, functions, data, spans, constant_changes, stripped, footprint })
}

impl<'a> Draft<'a> {
    fn footprint(&self) -> usize {
        let lists = size_of_val(&self.functions[..]) + size_of_val(&self.statements[..]) + size_of_val(&self.arms[..]);
        used(self.arena) + lists + self.outside_bytes + self.tables.footprint()
    }

    /// Whether to ask about memory, with this much of the input read.
    #[inline(always)]
    pub(super) fn is_due(&self, position: usize) -> bool {
        position >= self.next_question
    }

    /// `beside` is what the caller holds.
    pub(super) fn fits(&mut self, position: usize, beside: usize, has_room: HasRoom<'_>) -> bool {
        self.next_question = position + STRIDE;
        self.tables.packed_bytes() <= MAX_PACKED_BYTES && has_room(self.footprint() + beside)
    }

    /// The arena's bytes that belong to functions which are still open.
    pub(super) fn open_bytes(&self) -> usize {
        used(self.arena) - self.finished_bytes
    }

    /// `open_bytes` are those from before the function began.
    pub(super) fn finish(&mut self, index: usize, mut function: Function<'a>, open_bytes: usize) {
        function.tree_bytes = self.open_bytes() - open_bytes;
        self.finished_bytes += function.tree_bytes;
        self.outside_bytes += function.outside_bytes();
        self.functions[index] = function;
    }
}
