//! Tables whose entries hold below one block of a dominator tree that is still growing.
//!
//! Blocks are not built in the tree's order, so nothing is ever popped. An entry records its block instead, and a
//! look-up takes the newest entry whose block dominates.

use std::hash::Hash;

use perigord_graph::Block;
use perigord_graph::entity::PrimaryMap;
use rustc_hash::FxHashMap;

/// How many entries of one chain a look-up tries. Missing an older one loses only an optimization.
const MAX_CHAIN_WALK: usize = 12;

#[derive(Clone, Copy)]
struct Node {
    parent: Block,
    /// An ancestor, chosen as in a skew-binary list so that any other is a logarithmic number of hops away.
    skip: Block,
    depth: u32,
}

/// A dominator tree that grows at its leaves. A block's number is higher than its dominator's.
pub(crate) struct Dominators(PrimaryMap<Block, Node>);

impl Dominators {
    pub(super) fn with_capacity(blocks: usize) -> Self {
        let mut nodes = PrimaryMap::with_capacity(blocks);
        let entry = nodes.next_key();
        nodes.push(Node { parent: entry, skip: entry, depth: 0 });
        Self(nodes)
    }

    pub(super) fn add(&mut self, parent: Block) {
        let near = self.0[parent];
        let far = self.0[near.skip];
        let even = near.depth - far.depth == far.depth - self.0[far.skip].depth;
        self.0.push(Node { parent, skip: if even { far.skip } else { parent }, depth: near.depth + 1 });
    }

    pub(crate) fn parent(&self, block: Block) -> Block {
        self.0[block].parent
    }

    #[inline]
    pub(crate) fn dominates(&self, a: Block, mut b: Block) -> bool {
        if a.as_u32() == 0 {
            return true;
        }
        while b > a {
            let node = self.0[b];
            b = if node.skip >= a { node.skip } else { node.parent };
        }
        a == b
    }

    /// The highest dominator of `block` whose number is at least `floor`, or else `block`.
    pub(crate) fn highest_from(&self, mut block: Block, floor: Block) -> Block {
        while block > floor && self.0[block].parent >= floor {
            let node = self.0[block];
            block = if node.skip >= floor { node.skip } else { node.parent };
        }
        block
    }

    pub(super) fn common(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let (low, high) = (a.min(b), a.max(b));
            let node = self.0[high];
            (a, b) = (low, if node.skip >= low { node.skip } else { node.parent });
        }
        a
    }
}

/// The newest entry of a list in [`Chains`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Chain(u32);

impl Chain {
    pub(super) const EMPTY: Chain = Chain(u32::MAX);
}

pub(super) struct Chains<T>(Vec<(Block, Chain, T)>);

impl<T> Chains<T> {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    pub(super) fn push(&mut self, chain: &mut Chain, block: Block, item: T) {
        self.0.push((block, *chain, item));
        *chain = Chain(self.0.len() as u32 - 1);
    }

    #[inline(always)]
    pub(super) fn find(&self, dominators: &Dominators, block: Block, chain: Chain) -> Option<(Block, &T)> {
        if chain == Chain::EMPTY { None } else { self.search(dominators, block, chain) }
    }

    fn search(&self, dominators: &Dominators, block: Block, mut chain: Chain) -> Option<(Block, &T)> {
        for _ in 0..MAX_CHAIN_WALK {
            let (scope, older, item) = self.0.get(chain.0 as usize)?;
            if dominators.dominates(*scope, block) {
                return Some((*scope, item));
            }
            chain = *older;
        }
        None
    }
}

pub(super) struct ScopedMap<K, T> {
    newest: FxHashMap<K, Chain>,
    chains: Chains<T>,
}

impl<K: Hash + Eq, T: Clone> ScopedMap<K, T> {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        let newest = FxHashMap::with_capacity_and_hasher(capacity, Default::default());
        Self { newest, chains: Chains::with_capacity(capacity) }
    }

    pub(super) fn get(&self, dominators: &Dominators, block: Block, key: &K) -> Option<T> {
        Some(self.chains.find(dominators, block, *self.newest.get(key)?)?.1.clone())
    }

    pub(super) fn insert(&mut self, block: Block, key: K, item: T) {
        self.chains.push(self.newest.entry(key).or_insert(Chain::EMPTY), block, item);
    }

    /// Returns the entry that holds in `block`, or inserts `item` and returns nothing.
    pub(super) fn get_or_insert(&mut self, dominators: &Dominators, block: Block, key: K, item: T) -> Option<T> {
        let chain = self.newest.entry(key).or_insert(Chain::EMPTY);
        if let Some((_, found)) = self.chains.find(dominators, block, *chain) {
            return Some(found.clone());
        }
        self.chains.push(chain, block, item);
        None
    }
}
