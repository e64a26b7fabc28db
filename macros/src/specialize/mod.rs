//! `#[specialize]`: from one small method for each case to a node that runs only the cases that it has needed.
//!
//! The state is a set of active cases, and what each has cached. Compiled code takes it for constant. It needs no
//! invalidation, since old state is never wrong: at worst it misses, and a miss leaves compiled code, or in cautious
//! code takes a path that needs no state. One execution reads the set once, since the interpreter may finish it with a
//! set that compiled code began it with.

mod case;
mod dispatch;
mod roles;
mod state;
mod types;

use case::{Case, Named, parse_list};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::{Error, Expr, ImplItem, ItemImpl, Result, Type, parse_quote};

/// The active cases are the bits of a `u32` at most.
const MAX_CASES: usize = 32;

/// Where the operands come from.
enum Source {
    /// Whoever calls `execute`.
    Caller,
    Children(Vec<Ident>),
    /// An expression for a tuple of them.
    Tuple(Expr),
    /// The arguments of a built-in.
    Arguments,
}

struct Node {
    runtime: syn::Path,
    state: Ident,
    source: Source,
    result: Type,
    holds: Vec<Named>,
    given: Vec<Named>,
    uncached: Option<Ident>,
    /// The fallback, if there is one, is the last.
    cases: Vec<Case>,
    /// For each case, the set of those that it replaces, directly or not.
    replaced: Vec<u32>,
    /// The names of the operands, before any conversion.
    values: Vec<Ident>,
}

pub fn expand(arguments: TokenStream, mut block: ItemImpl) -> Result<TokenStream> {
    let node = Node::read(arguments, &mut block)?;
    let (runtime, state, role) = (&node.runtime, node.state_type(&block.generics), node.role(&block));
    block.items.extend(syn::parse2::<ItemImpl>(node.methods())?.items);
    Ok(quote!(#state #[#runtime::partial(crate = #runtime)] #block #role))
}

impl Node {
    fn read(arguments: TokenStream, block: &mut ItemImpl) -> Result<Node> {
        let (mut runtime, mut state, mut result, mut uncached) = (crate::default_runtime(), None, None, None);
        let (mut sources, mut holds, mut given) = (Vec::new(), Vec::new(), Vec::new());
        let parser = syn::meta::parser(|meta| {
            match meta.path.get_ident().map(Ident::to_string).as_deref() {
                Some("crate") => runtime = meta.value()?.parse()?,
                Some("cases") => state = Some(meta.value()?.parse()?),
                Some("result") => result = Some(meta.value()?.parse()?),
                Some("uncached") => uncached = Some(meta.value()?.parse()?),
                Some("holds") => holds = parse_list(meta.input)?,
                Some("given") => given = parse_list(meta.input)?,
                Some("children") => sources.push(Source::Children(parse_list(meta.input)?)),
                Some("operands") => sources.push(Source::Tuple(meta.value()?.parse()?)),
                Some("intrinsic") => sources.push(Source::Arguments),
                _ => {
                    return Err(meta.error(
                        "expected `cases = Name`, `children(…)`, `operands = …`, `intrinsic`, `result = Type`, \
                         `uncached = name`, `holds(…)`, `given(…)` or `crate = path`",
                    ));
                }
            }
            Ok(())
        });
        parser.parse2(arguments)?;
        let owner = block.self_ty.clone();
        let refuse = |message: &str| Error::new_spanned(&owner, message);
        let state =
            state.ok_or_else(|| refuse("name the type of the node's `cases` field: `#[specialize(cases = Name)]`"))?;
        if sources.len() + usize::from(!given.is_empty()) > 1 {
            return Err(refuse("a node has one of `children`, `operands`, `intrinsic` and `given` at most"));
        }
        let source = sources.pop().unwrap_or(Source::Caller);
        if let Source::Arguments = source {
            given.push(Named { name: format_ident!("arguments"), ty: parse_quote!(#runtime::Arguments) });
            if result.replace(parse_quote!(#runtime::Values)).is_some() {
                return Err(refuse("the `result` of an intrinsic is always `Values`"));
            }
        }
        let result = result.unwrap_or_else(|| parse_quote!(#runtime::Value));
        let (cases, replaced, values) = Default::default();
        let mut node = Node { runtime, state, source, result, holds, given, uncached, cases, replaced, values };
        node.read_cases(block)?;
        node.check().map_err(refuse)?;
        node.values = (0..node.count_operands()?).map(|index| format_ident!("__value{index}")).collect();
        node.replaced = node.find_replaced()?;
        Ok(node)
    }

    fn read_cases(&mut self, block: &mut ItemImpl) -> Result<()> {
        for item in &mut block.items {
            if let ImplItem::Fn(method) = item {
                self.cases.extend(Case::take(method, &self.given, &self.result)?);
            }
        }
        if matches!(self.source, Source::Arguments) && !self.cases.iter().any(Case::is_total) {
            let runtime = &self.runtime;
            let mut method =
                parse_quote!(#[fallback(rare)] fn declined() -> #runtime::Values { #runtime::Values::DECLINED });
            self.cases.extend(Case::take(&mut method, &self.given, &self.result)?);
            block.items.push(ImplItem::Fn(method));
        }
        self.cases.sort_by_key(|case| case.is_fallback);
        Ok(())
    }

    fn check(&self) -> std::result::Result<(), &'static str> {
        let cases = || self.cases.iter();
        if self.cases.len() > MAX_CASES || cases().filter(|case| case.is_fallback).count() > 1 {
            Err("a node has at most 32 cases, of which one may be a fallback")
        } else if !cases().any(Case::is_total) {
            Err("some operands match no case: add a `#[fallback]`")
        } else if self.uncached.is_some() && !self.given.is_empty() {
            Err("an `uncached` form takes only the operands, so it does not go with `given` or `intrinsic`")
        } else if self.uncached.is_some() && !cases().any(|case| case.is_total() && case.stands_alone()) {
            Err("an `uncached` form needs a fallback that takes neither `self` nor the frame: take the thread")
        } else {
            Ok(())
        }
    }

    fn count_operands(&self) -> Result<usize> {
        let count = match &self.source {
            Source::Arguments => return Ok(self.cases.iter().map(|case| case.operands.len()).max().unwrap_or(0)),
            Source::Children(children) => children.len(),
            _ => self.cases[0].operands.len(),
        };
        match self.cases.iter().find(|case| case.operands.len() != count) {
            Some(odd) => Err(Error::new_spanned(&odd.name, format!("each case of this node takes {count} operands"))),
            None => Ok(count),
        }
    }

    fn find_replaced(&self) -> Result<Vec<u32>> {
        let mut sets = Vec::new();
        for case in &self.cases {
            let mut set = 0;
            for name in &case.replaces {
                let index = self.cases[..sets.len()].iter().position(|other| other.name == *name);
                let index = index
                    .ok_or_else(|| Error::new_spanned(name, "a case can only replace one that comes before it"))?;
                set |= 1 << index | sets[index];
            }
            sets.push(set);
        }
        Ok(sets)
    }

    /// The narrowest integer that has a bit for each case.
    fn set_type(&self) -> Ident {
        format_ident!("u{}", self.cases.len().next_power_of_two().max(8))
    }

    fn has_site(&self) -> bool {
        self.holds.iter().any(|held| held.name == "site")
    }
}
