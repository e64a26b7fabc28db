//! Each method's graph is built at first need, and kept in a library.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::layout::Layouts;
use crate::{Body, Instruction, Library, MethodGraph, MethodInfo, Role, Shadow};

/// One thread's way to a [`Library`].
pub struct MethodCache {
    library: Arc<Library>,
    layouts: Layouts,
    built: usize,
}

impl Default for MethodCache {
    fn default() -> MethodCache {
        MethodCache::new(false)
    }
}

impl MethodCache {
    /// A cache with a library of its own, whose graphs may include `debug_assert!`s.
    pub fn new(keeps_assertions: bool) -> MethodCache {
        MethodCache { library: Library::new(keeps_assertions), layouts: Layouts::default(), built: 0 }
    }

    /// The same with the library of the whole process.
    pub fn shared(keeps_assertions: bool) -> MethodCache {
        MethodCache { library: Library::shared(keeps_assertions), layouts: Layouts::default(), built: 0 }
    }

    /// Goes on with an empty library of its own.
    pub fn clear(&mut self) {
        self.library = Library::new(self.library.keeps_assertions);
    }

    pub fn library(&self) -> Arc<Library> {
        self.library.clone()
    }

    /// How many graphs it has built.
    pub fn built(&self) -> usize {
        self.built
    }

    /// The graph of a partial method. An error names the place that is outside the subset, and what to write.
    pub fn graph(&mut self, info: &'static MethodInfo) -> Result<Arc<MethodGraph>, String> {
        if let Some(graph) = self.library.get(info) {
            return Ok(graph.clone());
        }
        let (Body::Partial(record) | Body::Crossable(_, record)) = info.body else {
            return Err(format!("{info:?} is not partial"));
        };
        let graph = Shadow::record(info, record, &mut self.layouts, self.library.keeps_assertions)?;
        self.built += 1;
        Ok(self.library.insert(graph).clone())
    }

    /// The indices, among the words of a function's arguments, of those that are never-null heap references.
    pub fn heap_parameters(&mut self, info: &MethodInfo) -> Vec<usize> {
        let (mut indices, mut next) = (Vec::new(), 0);
        for &parameter in info.parameters {
            let layout = self.layouts.get(parameter);
            indices.extend((layout.non_null && layout.words[0].role == Role::Reference).then_some(next));
            next += layout.words.len();
        }
        indices
    }

    /// Builds the graphs of these methods and of all that they call directly. Returns their number, or every error.
    pub fn build_reachable(&mut self, mut pending: Vec<&'static MethodInfo>) -> Result<usize, Vec<String>> {
        let (mut seen, mut errors) = (FxHashSet::default(), Vec::new());
        while let Some(info) = pending.pop() {
            if !matches!(info.body, Body::Partial(_) | Body::Crossable(..)) || !seen.insert(std::ptr::from_ref(info)) {
                continue;
            }
            match self.graph(info) {
                Ok(graph) => pending.extend(graph.code.iter().filter_map(|instruction| match instruction {
                    Instruction::Call { method, .. } => Some(*method),
                    _ => None,
                })),
                Err(error) => errors.push(error),
            }
        }
        errors.sort_unstable();
        errors.dedup();
        if errors.is_empty() { Ok(seen.len()) } else { Err(errors) }
    }
}

/// A partial method that is not generic. Only builds with debug assertions list them, so a release starts no slower.
#[doc(hidden)]
pub struct Registered(pub fn() -> &'static MethodInfo);

inventory::collect!(Registered);

/// For a language's tests: builds the graph of every partial method in the program that is not generic, and of all that
/// those call, and returns their number. It finds none in crates that were built without debug assertions.
///
/// # Panics
/// With every error, if a graph cannot be built.
pub fn check_all_methods() -> usize {
    let roots = inventory::iter::<Registered>.into_iter().map(|registered| registered.0()).collect();
    MethodCache::new(true).build_reachable(roots).unwrap_or_else(|errors| panic!("{}", errors.join("\n")))
}
