//! Virtual objects at a merge.
//!
//! The objects that one parameter, or one field, points to on the several edges form a *group*, which becomes one
//! virtual object whose fields are merged. That keeps identities right as long as no object is in two groups. An object
//! that a value from before the merge still points to is in a group with itself. What cannot be grouped is allocated at
//! the ends of the edges.

use std::rc::Rc;

use perigord_graph::{Block, Kind, Value, Values};
use smallvec::SmallVec;

use super::{Content, Field, Object, Objects, Slot};
use crate::rewrite::{Edge, Rewriter};

/// Which objects values from before a merge still point to.
#[derive(Clone, Copy)]
pub(in crate::rewrite) enum Liveness<'a> {
    /// Those that old blocks from this position on use.
    From(usize),
    /// On the way back to a header: those that were so at the header.
    Pinned(&'a [u32]),
}

type Names = SmallVec<[u32; 4]>;

struct Group {
    /// The object on each edge.
    members: Names,
    name: u32,
}

#[derive(Default)]
pub(in crate::rewrite) struct Groups {
    groups: Vec<Group>,
    /// Live objects that are real on every edge.
    real: Vec<u32>,
}

impl Rewriter<'_> {
    /// Allocates objects on the edges until all that remain are in groups.
    pub(in crate::rewrite) fn group_objects(&mut self, edges: &mut [Edge], liveness: Liveness) -> Groups {
        if edges.iter().all(|edge| edge.path.objects.slots.is_empty()) {
            return Groups::default();
        }
        let is_live = |name: &u32| match liveness {
            Liveness::From(position) => edges.iter().all(|Edge { path, .. }| {
                path.objects.index(*name).is_some_and(|index| path.objects.slots[index].live_until >= position)
            }),
            Liveness::Pinned(names) => names.contains(name),
        };
        let live: Vec<u32> = edges[0].path.objects.slots.iter().map(|slot| slot.name).filter(is_live).collect();
        loop {
            let mut groups = Groups::default();
            let mut is_stable = true;
            for &name in &live {
                let inputs = Values::from_elem(self.address(name, 0), edges.len());
                is_stable &= self.group(edges, &mut groups, &inputs);
            }
            for index in 0..edges[0].arguments.len() {
                let inputs: Values = edges.iter().map(|edge| edge.arguments[index]).collect();
                is_stable &= self.group(edges, &mut groups, &inputs);
            }
            let mut next = 0;
            while let Some(group) = groups.groups.get(next) {
                next += 1;
                let Some(objects) = members(edges, &group.members) else { continue };
                for index in 0..objects[0].fields.len() {
                    let inputs: Values = objects.iter().map(|object| object.fields[index].value).collect();
                    is_stable &= self.group(edges, &mut groups, &inputs);
                }
            }
            if is_stable {
                groups.real = live.into_iter().filter(|&name| edges[0].path.objects.get(name).is_none()).collect();
                return groups;
            }
        }
    }

    /// Groups the objects that `inputs` point to. Returns false if it had to allocate any instead.
    fn group(&mut self, edges: &mut [Edge], groups: &mut Groups, inputs: &[Value]) -> bool {
        let addresses = edges.iter().zip(inputs).filter_map(|(edge, &input)| self.virtual_in(&edge.path, input));
        let (names, offsets): (Names, SmallVec<[i32; 4]>) = addresses.unzip();
        if names.is_empty() {
            return true;
        }
        if names.len() == edges.len() && offsets.iter().all(|&offset| offset == offsets[0]) {
            match groups.groups.iter().find(|group| group.members.iter().zip(&names).any(|(a, b)| a == b)) {
                Some(group) if group.members == names => return true,
                None if self.align_layouts(edges, &names) => {
                    let name =
                        if names.iter().all(|&name| name == names[0]) { names[0] } else { self.escape.fresh_name() };
                    groups.groups.push(Group { members: names, name });
                    return true;
                }
                _ => {}
            }
        }
        for (edge, &input) in edges.iter_mut().zip(inputs) {
            self.materialize(&mut edge.path, input);
        }
        false
    }

    /// Gives virtual objects the same list of fields, if that can be done. Otherwise none of them changes.
    fn align_layouts(&mut self, edges: &mut [Edge], names: &[u32]) -> bool {
        let Some(objects) = members(edges, names) else { return false };
        if objects.iter().all(|object| Rc::ptr_eq(object, &objects[0]) || object.has_layout_of(&objects[0])) {
            return true;
        }
        let align = |object: &Rc<Object>| {
            let mut aligned = Object::clone(object);
            let mut fields = objects.iter().flat_map(|other| &other.fields);
            let fits = object.size == objects[0].size && fields.all(|field| aligned.include(&mut self.out, field));
            fits.then(|| Rc::new(aligned))
        };
        let Some(aligned) = objects.iter().map(align).collect::<Option<Vec<_>>>() else { return false };
        for ((edge, &name), object) in edges.iter_mut().zip(names).zip(aligned) {
            edge.path.objects.slot_mut(name).content = Content::Virtual(object);
        }
        true
    }

    /// Merges new values, which may point into the objects of a group.
    pub(in crate::rewrite) fn merge_values(
        &mut self,
        merge: Block,
        edges: &[Edge],
        groups: &Groups,
        inputs: &[Value],
        kind: Option<Kind>,
    ) -> Value {
        if !inputs.iter().any(|&input| self.address_in(input).is_some()) {
            return self.phi(merge, inputs, kind);
        }
        if let Some((name, offset)) = self.address_in(inputs[0]) {
            if let Some(group) = groups.groups.iter().find(|group| group.members[0] == name) {
                return self.address(group.name, offset);
            }
            if groups.real.contains(&name) && inputs.iter().all(|&input| input == inputs[0]) {
                return inputs[0];
            }
        }
        let inputs: Values = edges.iter().zip(inputs).map(|(edge, &input)| self.settled(&edge.path, input)).collect();
        self.phi(merge, &inputs, kind)
    }

    pub(in crate::rewrite) fn merge_objects(&mut self, merge: Block, edges: &[Edge], groups: &Groups) -> Objects {
        let life = |name| edges.iter().map(|edge| edge.path.objects.slot(name).live_until).min().unwrap_or(0);
        let mut slots = Vec::with_capacity(groups.real.len() + groups.groups.len());
        for &name in &groups.real {
            let address = self.address(name, 0);
            let inputs: Values = edges.iter().map(|edge| self.settled(&edge.path, address)).collect();
            slots.push(Slot { name, live_until: life(name), content: Content::Real(self.phi(merge, &inputs, None)) });
        }
        for &Group { members: ref names, name } in &groups.groups {
            let objects = members(edges, names).expect("a group's objects are virtual");
            let mut merged = objects[0].clone();
            for (index, &Field { value, .. }) in objects[0].fields.iter().enumerate() {
                let inputs: Values = objects.iter().map(|object| object.fields[index].value).collect();
                let phi = self.merge_values(merge, edges, groups, &inputs, None);
                if phi != value {
                    Rc::make_mut(&mut merged).fields[index].value = phi;
                }
            }
            slots.push(Slot {
                name,
                live_until: if name == names[0] { life(name) } else { 0 },
                content: Content::Virtual(merged),
            });
        }
        slots.sort_unstable_by_key(|slot| slot.name);
        Objects { slots, uncharged: edges.iter().map(|edge| edge.path.objects.uncharged).max().unwrap_or(0) }
    }
}

/// The object of each name on its edge, if all are still virtual.
fn members(edges: &[Edge], names: &[u32]) -> Option<SmallVec<[Rc<Object>; 4]>> {
    edges.iter().zip(names).map(|(edge, &name)| edge.path.objects.get(name).cloned()).collect()
}
