//! `#[specialize]`: from one small method for each case to a node that runs only the cases that it has needed.
//!
//! The state is a set of active cases, and the cached values of each. Compiled code takes it for constant. It needs no
//! invalidation, since old state is never wrong: at worst it misses, and a miss leaves compiled code. One
//! execution reads the set once, since the interpreter may finish it with a set that compiled code began it with.

mod case;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::{Error, ImplItem, ItemImpl, Result, Type};

use case::{Cached, Case, is_named, last_segment};

/// The active cases are the bits of a `u32`.
const MAX_CASES: usize = 32;

struct Node {
    runtime: syn::Path,
    state: Ident,
    children: Option<Vec<Ident>>,
    result: Option<Type>,
    /// The fallback, if there is one, is the last.
    cases: Vec<Case>,
    /// The names of the operands, before any conversion.
    values: Vec<Ident>,
}

pub fn expand(arguments: TokenStream, mut block: ItemImpl) -> Result<TokenStream> {
    let node = Node::read(arguments, &mut block)?;
    let (runtime, state, methods, expression) =
        (&node.runtime, node.state_type(), node.methods()?, node.expression(&block));
    block.items.push(ImplItem::Verbatim(methods));
    Ok(quote!(#state #[#runtime::partial(crate = #runtime)] #block #expression))
}

impl Node {
    fn read(arguments: TokenStream, block: &mut ItemImpl) -> Result<Node> {
        let (mut runtime, mut state, mut children, mut result) = (crate::default_runtime(), None, None, None);
        let parser = syn::meta::parser(|meta| {
            match meta.path.get_ident().map(Ident::to_string).as_deref() {
                Some("crate") => runtime = meta.value()?.parse()?,
                Some("cases") => state = Some(meta.value()?.parse()?),
                Some("result") => result = Some(meta.value()?.parse()?),
                Some("children") => {
                    let names: &mut Vec<_> = children.insert(Vec::new());
                    meta.parse_nested_meta(|child| child.path.require_ident().map(|name| names.push(name.clone())))?;
                }
                _ => {
                    return Err(meta.error("expected `cases = Name`, `children(…)`, `result = Type` or `crate = path`"));
                }
            }
            Ok(())
        });
        parser.parse2(arguments)?;
        let mut cases = Vec::new();
        for item in &mut block.items {
            if let ImplItem::Fn(method) = item {
                cases.extend(Case::take(method)?);
            }
        }
        cases.sort_by_key(|case| case.is_fallback);
        let refuse = |message: &str| Error::new_spanned(&block.self_ty, message);
        let state =
            state.ok_or_else(|| refuse("name the type of the node's `cases` field: `#[specialize(cases = Name)]`"))?;
        if cases.len() > MAX_CASES || cases.iter().filter(|case| case.is_fallback).count() > 1 {
            return Err(refuse("a node has at most 32 cases, of which one may be a fallback"));
        }
        if !cases.iter().any(Case::is_total) {
            return Err(refuse("some operands match no case: add a `#[fallback]`"));
        }
        let count = children.as_ref().map_or(cases[0].operands.len(), Vec::len);
        if let Some(odd) = cases.iter().find(|case| case.operands.len() != count) {
            return Err(Error::new_spanned(&odd.name, format!("each case of this node takes {count} operands")));
        }
        let values = (0..count).map(|index| format_ident!("__value{index}")).collect();
        Ok(Node { runtime, state, children, result, cases, values })
    }

    fn entry_type(&self, case: &Case) -> Ident {
        format_ident!("__{}_{}", self.state, case.name)
    }

    /// Where a cached value is kept. A heap object is held weakly.
    fn holder(&self, Cached { ty, .. }: &Cached) -> TokenStream {
        let runtime = &self.runtime;
        match last_segment(ty).filter(|segment| segment.ident == "Gc") {
            Some(syn::PathSegment { arguments, .. }) => quote!(#runtime::Weak #arguments),
            None => quote!(#runtime::Final<::core::option::Option<#ty>>),
        }
    }

    fn state_type(&self) -> TokenStream {
        let Node { runtime, state, .. } = self;
        let (mut types, mut fields, mut defaults, mut visits) = (quote!(), quote!(), quote!(), quote!());
        for case in self.cases.iter().filter(|case| !case.cached.is_empty()) {
            let (name, entry, limit, used) = (&case.name, self.entry_type(case), usize::from(case.limit), used(case));
            let (names, holders) =
                (case.cached.iter().map(|cached| &cached.name), case.cached.iter().map(|c| self.holder(c)));
            types.extend(quote! {
                #[derive(Default, #runtime::Fields, #runtime::Part)]
                #[perigord(crate = #runtime)]
                #[allow(non_camel_case_types)]
                struct #entry { #(#names: #holders),* }
            });
            fields.extend(quote!(#name: [#entry; #limit], #used: ::core::cell::Cell<u8>,));
            defaults.extend(quote!(#name: ::core::array::from_fn(|_| Default::default()), #used: Default::default(),));
            visits.extend(quote!(#runtime::Part::visit(&self.#name, ::core::stringify!(#name), visitor);));
        }
        let descriptions: Vec<_> = self
            .cases
            .iter()
            .map(|case| {
                let (name, used) = (case.name.to_string(), used(case));
                if case.cached.is_empty() {
                    quote!((#name, None::<u8>))
                } else {
                    quote!((#name, Some(self.#used.get())))
                }
            })
            .collect();
        quote! {
            #types

            /// The cases that a node has needed so far.
            #[derive(#runtime::Fields)]
            #[perigord(crate = #runtime)]
            pub struct #state { __active: ::core::cell::Cell<u32>, #fields }

            impl Default for #state {
                fn default() -> Self {
                    Self { __active: Default::default(), #defaults }
                }
            }

            impl ::core::fmt::Display for #state {
                fn fmt(&self, formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    let mut separator = "";
                    for (index, (name, entries)) in [#(#descriptions),*].into_iter().enumerate() {
                        if self.__active.get() >> index & 1 != 0 {
                            ::core::write!(formatter, "{}{}", ::core::mem::replace(&mut separator, ", "), name)?;
                            entries.map_or(Ok(()), |entries| ::core::write!(formatter, " ({} cached)", entries))?;
                        }
                    }
                    if separator.is_empty() { formatter.write_str("uninitialized") } else { Ok(()) }
                }
            }

            impl #runtime::inspect::Recorded for #state {
                fn read(&self) -> #runtime::inspect::Reading {
                    let all = [#(#descriptions),*].into_iter().enumerate();
                    let active = all.filter(|(index, _)| self.__active.get() >> index & 1 != 0);
                    let case = |name, entries: Option<u8>| #runtime::inspect::Case { name, entries: entries.unwrap_or(0).into() };
                    #runtime::inspect::Reading::Cases(active.map(|(_, (name, entries))| case(name, entries)).collect())
                }

                // Activation looks at the option itself.
                fn generalize(&self) {}

                fn change_paths(&self, change: &mut dyn FnMut(u32) -> u32) {
                    self.__active.set(change(self.__active.get()));
                }
            }

            impl #runtime::Part for #state {
                fn visit(&self, name: &'static str, visitor: &mut dyn #runtime::Visitor) {
                    visitor.recorded(name, self);
                    #visits
                }
            }
        }
    }

    /// For each case, the set of those that it replaces, directly or not.
    fn replaced(&self) -> Result<Vec<u32>> {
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

    /// Runs `then` if `condition` holds and the operands have the case's types, with their names in scope.
    fn if_typed(&self, case: &Case, condition: TokenStream, then: TokenStream) -> TokenStream {
        let (runtime, values, frame) = (&self.runtime, &self.values, &case.frame);
        let (names, types) =
            (case.operands.iter().map(|operand| &operand.0), case.operands.iter().map(|operand| &operand.1));
        quote! {
            if #condition #(&& let Some(#names) = <#types as #runtime::FromValue>::from_value(#values))* {
                let #frame = __frame;
                #then
            }
        }
    }

    fn answer(&self, case: &Case) -> TokenStream {
        let (runtime, call) = (&self.runtime, &case.call);
        match (case.can_fail, &self.result) {
            (true, Some(_)) => quote!(return #call;),
            (false, Some(_)) => quote!(return Ok(#call);),
            (true, None) => quote!(return Ok(#runtime::IntoValue::into_value(#call?));),
            (false, None) => quote!(return Ok(#runtime::IntoValue::into_value(#call));),
        }
    }

    fn methods(&self) -> Result<TokenStream> {
        let (Node { runtime, values, .. }, replaced) = (self, self.replaced()?);
        let stable = quote!(#runtime::__method::raw::stable);
        let parameters = quote!(&self, __frame: &#runtime::Frame #(, #values: #runtime::Value)*);
        let quiet = quote!(#[allow(unused, clippy::all)]);
        let (mut active, mut inactive, mut activate, mut tests) = (quote!(), quote!(), quote!(), quote!());
        // For each earlier case that keeps its operands for good, a condition that they are not its operands.
        let mut precedence: Vec<TokenStream> = Vec::new();
        for (index, case) in self.cases.iter().enumerate() {
            let (bit, answer, name, used, limit) =
                (1u32 << index, self.answer(case), &case.name, used(case), case.limit);
            let replacers =
                (0..).zip(&replaced).fold(0u32, |set, (other, its)| set | u32::from(its & bit != 0) << other);
            let guarded =
                |then: TokenStream| case.guard.as_ref().map_or(then.clone(), |guard| quote!(if #guard { #then }));
            let (mut is_active, mut is_possible) =
                (quote!(__active & #bit != 0), quote!(__active & (#bit | #replacers) == 0));
            let (mut run, mut remember) = (guarded(answer.clone()), quote!());
            let names: Vec<_> = case.cached.iter().map(|cached| &cached.name).collect();
            let initialize = case.cached.iter().map(|Cached { name, ty, initial }| quote!(let #name: #ty = #initial;));
            let initialize = quote!(#(#initialize)*);
            if !names.is_empty() {
                run = quote!(for __entry in #runtime::explode(&self.cases.#name) { if #(let Some(#names) = __entry.#names.get())&&* { #run } });
                is_possible = quote!(__active & #replacers == 0 && #stable(&self.cases.#used) < #limit);
                remember = quote! {
                    let __entry = &self.cases.#name[usize::from(self.cases.#used.replace(self.cases.#used.get() + 1))];
                    #(__entry.#names.set(__frame.thread(), Some(#names));)*
                };
            }
            if case.is_fallback {
                is_active.extend(quote!(&& !self.__has_inactive_case(__frame, #(#values,)* __active)));
                is_possible = quote!(true);
            } else {
                let found = guarded(quote!(return true;));
                inactive.extend(self.if_typed(case, is_possible.clone(), quote!(#initialize #found)));
                if !precedence.is_empty() {
                    run = quote!(if #(#precedence)&&* { #run });
                }
                if names.is_empty() && replacers == 0 {
                    let (test, body) = (format_ident!("__applies_{name}"), self.if_typed(case, quote!(true), found));
                    tests.extend(quote!(#[inline(always)] #quiet fn #test(#parameters) -> bool { #body false }));
                    precedence.push(quote!((__active & #bit != 0 || !self.#test(__frame, #(#values),*))));
                }
            }
            active.extend(self.if_typed(case, is_active, run));
            if replacers != 0 {
                is_possible.extend(quote!(&&__frame.thread().options().engine.specialization));
            }
            let dropped = replaced[index];
            let first_run = guarded(
                quote!(#remember self.cases.__active.set(self.cases.__active.get() & !#dropped | #bit); #answer),
            );
            activate.extend(self.if_typed(case, is_possible, quote!(#initialize #first_run)));
        }
        let result = self.result.as_ref().map_or(quote!(#runtime::Value), |ty| quote!(#ty));
        let result = quote!(::core::result::Result<#result, #runtime::Thrown>);
        Ok(quote! {
            /// Runs the first case that applies to the operands, which it activates if need be.
            #[inline(always)]
            #quiet
            pub fn execute(#parameters) -> #result {
                let __active = #stable(&self.cases.__active);
                #active
                #runtime::transfer_to_interpreter();
                self.__activate(__frame, #(#values),*)
            }

            #tests

            #[inline(never)]
            #quiet
            fn __has_inactive_case(#parameters, __active: u32) -> bool {
                #inactive
                false
            }

            #[boundary]
            #[cold]
            #quiet
            fn __activate(#parameters) -> #result {
                // Compiled code gets here with the state that it was made for, and the case may be active by now.
                let __active = self.cases.__active.get();
                #active
                #activate
                ::core::unreachable!("a case that replaces another must apply wherever that did")
            }
        })
    }

    /// The node as an expression over its children.
    fn expression(&self, block: &ItemImpl) -> Option<TokenStream> {
        let (Node { runtime, values, .. }, children) = (self, self.children.as_ref()?);
        let operands = match (&children[..], &values[..]) {
            ([only], [value]) => quote!(let #value = self.#only.evaluate(__frame)?;),
            ([left, right], [a, b]) => {
                quote!(let (#a, #b) = self.#right.evaluate_after(__frame, self.#left.evaluate(__frame)?)?;)
            }
            _ => {
                let indices = 0..children.len();
                quote! {
                    let __top = __frame.top();
                    #(__frame.push(self.#children.evaluate(__frame)?);)*
                    #(let #values = __frame.get(__top + #indices);)*
                    __frame.truncate(__top);
                }
            }
        };
        let call = quote!(self.execute(__frame, #(#values),*));
        let value =
            if self.result.is_some() { quote!(Ok(#runtime::IntoValue::into_value(#call?))) } else { call.clone() };
        let test = self.result.as_ref().filter(|ty| is_named(ty, "bool")).map(|_| {
            quote!(fn test(&self, __frame: &#runtime::Frame) -> ::core::result::Result<bool, #runtime::Thrown> { #operands #call })
        });
        let (ty, (generics, _, clause)) = (&block.self_ty, block.generics.split_for_impl());
        Some(quote! {
            #[#runtime::partial(crate = #runtime)]
            impl #generics #runtime::Expression for #ty #clause {
                fn evaluate(&self, __frame: &#runtime::Frame) -> ::core::result::Result<#runtime::Value, #runtime::Thrown> {
                    #operands
                    #value
                }
                #test
            }
        })
    }
}

/// The field that counts the entries that a case has ever made. One whose object died is not made again, so that the
/// state only moves towards generic.
fn used(case: &Case) -> Ident {
    format_ident!("__used_by_{}", case.name)
}
