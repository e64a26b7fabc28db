//! The side tables, which are written before registers are allocated and completed afterwards.
//!
//! Until then, a state's word that lives in a register or on the stack is `Source::Stack(n)`, where `n` counts the
//! operands of all sites.

use perigord_graph::Kind;
use perigord_graph::abi::{MachineCode, Recipe, Site, Source};
use regalloc2::Allocation;

use crate::lir::{Reg, SiteId};
use crate::{Encoded, Location, Machine, Program};

#[derive(Debug, Default)]
pub(crate) struct Tables {
    sites: Vec<Site>,
    /// Where each site's operands end.
    operand_ends: Vec<usize>,
    operands: Vec<(SiteId, Reg)>,
    constants: Vec<u64>,
    recipes: Vec<Recipe>,
}

impl Tables {
    pub fn next_site(&self) -> SiteId {
        SiteId(self.sites.len() as u32)
    }

    /// Adds a site, which owns the operands added since the last.
    pub fn add_site(&mut self, site: Site) {
        self.sites.push(site);
        self.operand_ends.push(self.operands.len());
    }

    pub fn add_operand(&mut self, reg: Reg) -> Source {
        self.operands.push((self.next_site(), reg));
        Source::Stack(self.operands.len() as u32 - 1)
    }

    pub fn add_constant(&mut self, bits: u64) -> Source {
        self.constants.push(bits);
        Source::Constant(self.constants.len() as u32 - 1)
    }

    pub fn add_recipe(&mut self, recipe: Recipe) -> Source {
        self.recipes.push(recipe);
        Source::Recipe(self.recipes.len() as u32 - 1)
    }

    pub fn site_count(&self) -> usize {
        self.sites.len()
    }

    pub fn operands(&self) -> &[(SiteId, Reg)] {
        &self.operands
    }

    /// The indices of a site's operands.
    #[inline]
    pub fn operand_range(&self, site: SiteId) -> std::ops::Range<usize> {
        let index = site.0 as usize;
        index.checked_sub(1).map_or(0, |previous| self.operand_ends[previous])..self.operand_ends[index]
    }

    pub fn operands_of(&self, site: SiteId) -> impl Iterator<Item = &Reg> {
        self.operands[self.operand_range(site)].iter().map(|operand| &operand.1)
    }

    pub fn complete<M: Machine>(
        mut self,
        program: &Program,
        whereabouts: &[Allocation],
        encoded: Encoded,
    ) -> MachineCode {
        let resolve = |source: &mut Source| {
            if let Source::Stack(operand) = *source {
                let (_, reg) = self.operands[operand as usize];
                *source = match (program.locate(whereabouts[operand as usize]), reg.kind()) {
                    (Location::Stack(offset), _) => Source::Stack(offset as u32),
                    (Location::Register(number), Kind::Word) => Source::Register(number),
                    (Location::Register(number), Kind::Float) => Source::Register(M::CONVENTION.registers + number),
                };
            }
        };
        for site in &mut self.sites {
            site.frames.iter_mut().flat_map(|frame| &mut frame.1).for_each(resolve);
            site.objects.iter_mut().flat_map(|object| &mut object.fields).for_each(|field| resolve(&mut field.2));
        }
        for recipe in &mut self.recipes {
            match recipe {
                Recipe::Unary(_, a) => resolve(a),
                Recipe::Binary(_, a, b) => [a, b].into_iter().for_each(resolve),
                Recipe::Virtual { .. } => {}
            }
        }
        let Encoded { bytes, frame_size, sites, invalidation, landing } = encoded;
        for (site, offset) in sites {
            self.sites[site.0 as usize].offset = offset;
        }
        self.sites.sort_unstable_by_key(|site| site.offset);
        let Tables { sites, constants, recipes, .. } = self;
        MachineCode { bytes, frame_size, sites, constants, recipes, invalidation, landing, lowered: Vec::new() }
    }
}
