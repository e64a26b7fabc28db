//! Where the interpreter takes over one guest activation: the methods in flight and the frame's slots. What was
//! constant there is recorded here, so that a frame state need only carry the rest.

use std::sync::Arc;

use perigord_graph::Point;

use crate::MethodGraph;

/// Where a word comes from when compiled code is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointWord {
    Constant(u64),
    /// An index into the frame state's values.
    Open(u32),
    /// The address of the interpreter's frame.
    Frame,
}

impl PointWord {
    /// The word, given the state's values and the frame's address.
    pub fn resolve(self, values: &[u64], frame: u64) -> u64 {
        match self {
            PointWord::Constant(word) => word,
            PointWord::Open(index) => values[index as usize],
            PointWord::Frame => frame,
        }
    }
}

/// A method in flight.
#[derive(Clone, Copy, Debug)]
pub struct MethodPoint<'a> {
    pub graph: &'a MethodGraph,
    pub pc: u32,
    /// The live registers.
    pub registers: &'a [(u32, PointWord)],
}

#[derive(Clone, Copy)]
pub struct ResumePoint<'a> {
    points: &'a Points,
    innermost: InFlight,
    /// The tag and the payload of each slot below the frame's top.
    pub slots: &'a [[PointWord; 2]],
    pub site: u32,
    /// Not 0 once the activation has gone round, in place of a tail call of its own function.
    pub has_repeated: PointWord,
}

impl<'a> ResumePoint<'a> {
    /// The methods in flight, innermost first. In the state of a call, the first is at that call and waits for the results.
    pub fn methods(self) -> impl Iterator<Item = MethodPoint<'a>> {
        let Points { methods, registers, .. } = self.points;
        let entry = |method: InFlight| &methods[method.0 as usize];
        std::iter::successors(Some(entry(self.innermost)), move |method| method.caller.map(entry)).map(|method| {
            let registers = &registers[method.registers.0 as usize..method.registers.1 as usize];
            MethodPoint { graph: &method.graph, pc: method.pc, registers }
        })
    }
}

/// A method in a table of [`Points`]. All the points within one call share their callers.
#[derive(Clone, Copy)]
pub struct InFlight(u32);

struct MethodEntry {
    caller: Option<InFlight>,
    graph: Arc<MethodGraph>,
    pc: u32,
    registers: (u32, u32),
}

struct PointEntry {
    innermost: InFlight,
    slots: (u32, u32),
    site: u32,
    has_repeated: PointWord,
}

/// The points of one compilation.
#[derive(Default)]
pub struct Points {
    points: Vec<PointEntry>,
    methods: Vec<MethodEntry>,
    registers: Vec<(u32, PointWord)>,
    slots: Vec<[PointWord; 2]>,
}

impl Points {
    #[inline]
    pub fn get(&self, point: Point) -> ResumePoint<'_> {
        let PointEntry { innermost, slots: (start, end), site, has_repeated } = self.points[point.0 as usize];
        ResumePoint { points: self, innermost, slots: &self.slots[start as usize..end as usize], site, has_repeated }
    }

    /// Adds a live register to the method that is added next.
    #[inline]
    pub fn add_register(&mut self, register: u32, word: PointWord) {
        self.registers.push((register, word));
    }

    #[inline]
    pub fn add_method(&mut self, caller: Option<InFlight>, graph: &Arc<MethodGraph>, pc: u32) -> InFlight {
        let registers = (self.methods.last().map_or(0, |last| last.registers.1), self.registers.len() as u32);
        self.methods.push(MethodEntry { caller, graph: graph.clone(), pc, registers });
        InFlight(self.methods.len() as u32 - 1)
    }

    /// Adds a slot to the point that is added next.
    #[inline]
    pub fn add_slot(&mut self, words: [PointWord; 2]) {
        self.slots.push(words);
    }

    #[inline]
    pub fn add_point(&mut self, innermost: InFlight, site: u32, has_repeated: PointWord) -> Point {
        let slots = (self.points.last().map_or(0, |last| last.slots.1), self.slots.len() as u32);
        self.points.push(PointEntry { innermost, slots, site, has_repeated });
        Point(self.points.len() as u32 - 1)
    }

    /// Gives back the room for further points, and returns the bytes that are left.
    pub fn shrink(&mut self) -> usize {
        fn shrink<T>(table: &mut Vec<T>) -> usize {
            table.shrink_to_fit();
            size_of_val(table.as_slice())
        }
        shrink(&mut self.points) + shrink(&mut self.methods) + shrink(&mut self.registers) + shrink(&mut self.slots)
    }
}
