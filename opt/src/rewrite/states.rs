//! Copies frame states. They outweigh the instructions, so a copy is reused for as long as it is right.

use perigord_graph::entity::EntityRef;
use perigord_graph::{Block, FrameState, Graph, State, Value, VirtualObject};

use super::{Path, Rewriter};

#[derive(Clone, Copy)]
struct Copied {
    state: State,
    /// The block below which the copy is right, unless it mentions an allocation that was removed.
    scope: Option<Block>,
    generation: usize,
}

pub(super) struct StateCache {
    /// The last copy of each old state as a parent, and as an innermost state.
    copies: Vec<[Option<Copied>; 2]>,
    values: Vec<Value>,
}

impl StateCache {
    pub fn new(old: &Graph) -> Self {
        Self { copies: vec![[None; 2]; old.states.len()], values: Vec::new() }
    }
}

impl Rewriter<'_> {
    pub(super) fn copy_state(&mut self, path: &Path, old: State) -> State {
        self.copy_frame(path, old, true, &mut Vec::new()).state
    }

    /// Adds to `reached` the virtual objects that the frame and its parents name.
    fn copy_frame(&mut self, path: &Path, old: State, is_innermost: bool, reached: &mut Vec<u32>) -> Copied {
        let generation = self.definitions.generation();
        let last = self.states.copies[old.index()][usize::from(is_innermost)];
        if let Some(last) = last.filter(|last| last.generation == generation)
            && last.scope.is_some_and(|scope| self.out.dominators().dominates(scope, path.block))
        {
            return last;
        }
        let data = &self.old.states[old];
        let parent = data.parent.map(|parent| self.copy_frame(path, parent, false, reached));
        let mut scope = parent.map_or(Some(self.out.entry()), |parent| parent.scope);
        let mut values = std::mem::take(&mut self.states.values);
        values.clear();
        values.extend(data.values.iter().map(|&value| self.copy_word(path, value, &mut scope, reached)));
        let mut objects = Vec::new();
        if is_innermost {
            for object in &data.objects {
                let fields = object.fields.iter();
                let fields =
                    fields.map(|&(at, width, value)| (at, width, self.copy_word(path, value, &mut scope, reached)));
                objects.push(VirtualObject { fields: fields.collect(), ..*object });
            }
            self.describe_objects(path, reached, &mut objects);
        }
        let parent = parent.map(|parent| parent.state);
        let same = last.map(|last| last.state).filter(|&last| {
            let last = &self.out.graph().states[last];
            last.parent == parent && last.values == values && last.objects == objects
        });
        let state = same.unwrap_or_else(|| {
            self.out.add_state(FrameState { parent, point: data.point, values: values.clone(), objects })
        });
        self.states.values = values;
        let copied = Copied { state, scope, generation };
        self.states.copies[old.index()][usize::from(is_innermost)] = Some(copied);
        copied
    }

    /// Narrows `scope` to where the answer holds. Of two dominators of a block, the lower has the higher number.
    #[inline]
    fn copy_word(&mut self, path: &Path, old: Value, scope: &mut Option<Block>, reached: &mut Vec<u32>) -> Value {
        let value = self.lookup(path.block, old);
        if self.escape.is_on() && self.address_in(value).is_some() {
            *scope = None;
            return self.word_in_state(path, value, reached);
        }
        let (value, below) = self.out.refine_scoped(path.block, value);
        *scope = scope.map(|scope| if self.definitions.is_repeated(old) { path.block } else { scope.max(below) });
        value
    }
}
