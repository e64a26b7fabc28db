//! The methods that choose a case: for the active ones, for activating another, for cautious code, and with no node.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::Node;
use super::case::{Cached, Case};
use super::state::used;
use super::types::{from_value, into_value, is_named, is_unit, mentions};

/// What the code at hand has in scope.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Frame,
    Thread,
}

/// Bits whose type is inferred, since the set is as narrow as it can be.
fn bits(set: u32) -> Literal {
    Literal::u32_unsuffixed(set)
}

fn guarded(case: &Case, then: TokenStream) -> TokenStream {
    case.guard.as_ref().map_or(then.clone(), |guard| quote!(if #guard { #then }))
}

fn initialize(case: &Case) -> TokenStream {
    case.cached.iter().map(|Cached { name, ty, initial }| quote!(let #name: #ty = #initial;)).collect()
}

impl Node {
    fn replacers(&self, index: usize) -> u32 {
        (0..).zip(&self.replaced).fold(0, |set, (other, its)| set | (its >> index & 1) << other)
    }

    /// The earlier cases that would take some of this one's operands for good, whether or not they are active.
    fn rivals(&self, index: usize) -> impl Iterator<Item = (usize, &Case)> {
        let case = &self.cases[index];
        self.cases[..index].iter().enumerate().filter(move |&(earlier, other)| {
            let is_lasting = !other.keeps_state() && self.replacers(earlier) == 0;
            is_lasting && !case.is_fallback && !case.is_independent && !case.excludes(other)
        })
    }

    /// Runs `then` if `condition` holds and the operands have the case's types, with the names that it uses in scope.
    fn if_typed(&self, scope: Scope, case: &Case, condition: Option<TokenStream>, then: TokenStream) -> TokenStream {
        let (mut tests, mut names) = (Vec::from_iter(condition), quote!());
        let frame = case.frame.clone().unwrap_or_else(|| format_ident!("frame"));
        let thread = case.thread.clone().unwrap_or_else(|| format_ident!("thread"));
        if scope == Scope::Frame && mentions(&then, &frame.to_string()) {
            names.extend(quote!(let #frame = __frame;));
        }
        if mentions(&then, &thread.to_string()) {
            let value = if scope == Scope::Frame { quote!(__frame.thread()) } else { quote!(__thread) };
            names.extend(quote!(let #thread = #value;));
        }
        for (operand, value) in case.operands.iter().zip(&self.values) {
            let (name, converted) = (&operand.name, from_value(&self.runtime, &operand.ty, value));
            if is_named(&operand.ty, "Value") {
                names.extend(quote!(let #name = #value;));
            } else {
                tests.push(quote!(let Some(#name) = #converted));
            }
        }
        if tests.is_empty() { quote!({ #names #then }) } else { quote!(if #(#tests)&&* { #names #then }) }
    }

    /// Calls the case, and returns its result unless it declines.
    fn answer(&self, scope: Scope, case: &Case) -> TokenStream {
        let (Node { runtime, result, .. }, Case { call, output, .. }) = (self, case);
        let sets_site = scope == Scope::Frame && self.has_site() && case.can_fail && case.thread.is_some();
        let site = sets_site.then(|| quote!(__frame.at(self.cases.site);));
        let value = into_value(runtime, output, quote!(__result));
        let converted = match ["Value", "Values", "Flow"].into_iter().find(|name| is_named(result, name)) {
            Some(name) if is_named(output, name) => None,
            Some("Value") => Some(value),
            Some("Values") if is_unit(output) => Some(quote!(#runtime::Values::NONE)),
            Some("Values") => Some(quote!(#runtime::Values::one(#value))),
            Some("Flow") if is_unit(output) => Some(quote!(#runtime::Flow::Normal)),
            _ => None,
        };
        if converted.is_none() && case.can_fail && !case.can_decline {
            return quote!(#site return #call;);
        }
        let (attempt, converted) = (case.can_fail.then(|| quote!(?)), converted.unwrap_or(quote!(__result)));
        if case.can_decline {
            quote!(#site if let Some(__result) = #call #attempt { return Ok(#converted); })
        } else {
            quote!(#site let __result = #call #attempt; return Ok(#converted);)
        }
    }

    /// What `execute` takes after the frame: as parameters, and as arguments.
    fn inputs(&self) -> (TokenStream, TokenStream) {
        let Node { runtime, values, .. } = self;
        let (names, types): (Vec<_>, Vec<_>) = self.given.iter().map(|given| (&given.name, &given.ty)).unzip();
        (quote!(#(#values: #runtime::Value,)* #(#names: #types,)*), quote!(#(#values,)* #(#names,)*))
    }

    /// Runs the case if it is active and is the first that applies.
    fn if_active(&self, index: usize) -> TokenStream {
        let (runtime, case, inputs, bit) = (&self.runtime, &self.cases[index], self.inputs().1, bits(1 << index));
        let (name, mut is_active) = (&case.name, quote!(__active & #bit != 0));
        let mut run = guarded(case, self.answer(Scope::Frame, case));
        if let Some(Cached { name: child, .. }) = &case.child {
            is_active.extend(quote!(&& let Some(#child) = self.cases.#name.get()));
        } else if !case.cached.is_empty() {
            let names = case.cached.iter().map(|cached| &cached.name);
            run = quote!(for __entry in #runtime::explode(&self.cases.#name) {
                if #(let Some(#names) = __entry.#names.get())&&* { #run }
            });
        }
        if case.is_fallback {
            is_active.extend(quote!(&& !self.__has_inactive_case(__frame, #inputs __active)));
        }
        let precedence = self.rivals(index).map(|(rival, case)| {
            let (bit, applies) = (bits(1 << rival), format_ident!("__applies_{}", case.name));
            quote!((__active & #bit != 0 || !self.#applies(__frame, #inputs)))
        });
        let precedence: Vec<_> = precedence.collect();
        if !precedence.is_empty() {
            run = quote!(if #(#precedence)&&* { #run });
        }
        self.if_typed(Scope::Frame, case, Some(is_active), run)
    }

    /// The condition under which the case could take operands that it does not take yet.
    fn can_grow(&self, index: usize) -> TokenStream {
        let (runtime, case, replacers) = (&self.runtime, &self.cases[index], self.replacers(index));
        let (used, limit, blockers, replacers) =
            (used(case), case.limit, bits(replacers | 1 << index), bits(replacers));
        if case.cached.is_empty() {
            quote!(__active & #blockers == 0)
        } else {
            quote!(__active & #replacers == 0 && #runtime::stable(&self.cases.#used) < #limit)
        }
    }

    /// Makes the case active, with its child if it has one.
    fn mark(&self, scope: Scope, index: usize) -> TokenStream {
        let (case, bit, replaced) = (&self.cases[index], bits(1 << index), self.replaced[index]);
        let (make, given) = (format_ident!("__make_{}", case.name), self.given.iter().map(|given| &given.name));
        let place = if scope == Scope::Frame {
            quote!(__frame.thread(), __frame.function())
        } else {
            quote!(__thread, __owner)
        };
        let child = case.child.is_some().then(|| quote!(self.#make(#place, #(#given),*);));
        let kept = bits(!replaced & (u32::MAX >> (32 - self.cases.len())));
        quote!(#child self.cases.__active.set(self.cases.__active.get() & #kept | #bit);)
    }

    /// A part of the loop in `__activate`.
    fn activate(&self, index: usize) -> TokenStream {
        let (case, mut can_grow, mark) = (&self.cases[index], self.can_grow(index), self.mark(Scope::Frame, index));
        if self.replacers(index) != 0 {
            can_grow.extend(quote!(&&__frame.thread().options().engine.specialization));
        }
        // New cached values are used at once, since nothing says that they would fit a second time.
        let first_run = (!case.cached.is_empty()).then(|| {
            let (name, used, answer) = (&case.name, used(case), self.answer(Scope::Frame, case));
            let names = case.cached.iter().map(|cached| &cached.name);
            quote! {
                let __entry = &self.cases.#name[usize::from(self.cases.#used.replace(self.cases.#used.get() + 1))];
                #(__entry.#names.set(__frame.thread(), Some(#names));)*
                #answer
            }
        });
        let (initialize, then) = (initialize(case), guarded(case, quote!(#mark #first_run continue;)));
        self.if_typed(Scope::Frame, case, Some(can_grow), quote!(#initialize #then))
    }

    /// The cases that cautious code can go on to, since they need nothing that it could not have been compiled with.
    fn lasting(&self) -> impl Iterator<Item = (usize, &Case)> {
        self.cases.iter().enumerate().filter(|&(index, case)| case.cached.is_empty() && self.replacers(index) == 0)
    }

    /// What cautious code does on a miss in a node with no uncached form: it runs inactive cases too.
    fn run_inactive(&self) -> TokenStream {
        let arm = |(index, case): (usize, &Case)| {
            let (bit, mark) = (bits(1 << index), self.mark(Scope::Frame, index));
            let answer = case.child.is_none().then(|| self.answer(Scope::Frame, case));
            // An active case has been tried, unless it stood back for one that may now have declined.
            let stood_back = case.is_fallback || self.rivals(index).any(|(_, rival)| rival.can_decline);
            let is_untried = (!stood_back || answer.is_none()).then(|| quote!(__active & #bit == 0));
            self.if_typed(Scope::Frame, case, is_untried, guarded(case, quote!(#mark #answer)))
        };
        self.lasting().map(arm).collect()
    }

    /// The uncached form, and the boundary through which cautious code gets to it.
    fn uncached_methods(&self, name: &Ident, result: &TokenStream) -> TokenStream {
        let (runtime, (parameters, inputs)) = (&self.runtime, self.inputs());
        let run = |case| self.if_typed(Scope::Thread, case, None, guarded(case, self.answer(Scope::Thread, case)));
        let cases = self.cases.iter().filter(|case| case.stands_alone()).map(run);
        let marks = self.lasting().filter(|(_, case)| !case.guard_needs_frame()).map(|(index, case)| {
            let mark = self.mark(Scope::Thread, index);
            self.if_typed(Scope::Thread, case, None, guarded(case, quote!(#mark break '__learn;)))
        });
        let owner = self.has_child().then(|| quote!(__owner: #runtime::Gc<#runtime::Closure>,));
        quote! {
            /// The operation with no node: the first that applies of the cases that need none.
            #[boundary]
            #[allow(unused, clippy::all)]
            pub fn #name(__thread: &#runtime::Thread, #parameters) -> #result { #(#cases)* }

            #[boundary]
            #[cold]
            #[allow(unused, clippy::all)]
            fn __learn(&self, __thread: &#runtime::Thread, #owner #parameters) -> #result {
                '__learn: { #(#marks)* }
                Self::#name(__thread, #inputs)
            }
        }
    }

    fn has_child(&self) -> bool {
        self.cases.iter().any(|case| case.child.is_some())
    }

    /// The methods that ask about one case, or make its child.
    fn helpers(&self, index: usize) -> TokenStream {
        let (runtime, case, parameters) = (&self.runtime, &self.cases[index], self.inputs().0);
        let name = &case.name;
        if let Some(Cached { initial, .. }) = &case.child {
            let (names, types): (Vec<_>, Vec<_>) = self.given.iter().map(|given| (&given.name, &given.ty)).unzip();
            let make = format_ident!("__make_{name}");
            return quote! {
                #[boundary(allocates)]
                #[cold]
                #[allow(unused, clippy::all)]
                fn #make(&self, thread: &#runtime::Thread, __owner: #runtime::Gc<#runtime::Closure>, #(#names: #types),*) {
                    self.cases.#name.fill(thread, __owner, || #initial);
                }
            };
        }
        if !(index..self.cases.len()).any(|later| self.rivals(later).any(|(rival, _)| rival == index)) {
            return quote!();
        }
        let test = self.if_typed(Scope::Frame, case, None, guarded(case, quote!(return true;)));
        let applies = format_ident!("__applies_{name}");
        quote! {
            #[inline(always)]
            #[allow(unused, clippy::all)]
            fn #applies(&self, __frame: &#runtime::Frame, #parameters) -> bool { #test false }
        }
    }

    /// An impl that holds the generated methods.
    pub(super) fn methods(&self) -> TokenStream {
        let (Node { runtime, result, .. }, (parameters, inputs), set) = (self, self.inputs(), self.set_type());
        let parameters = quote!(&self, __frame: &#runtime::Frame, #parameters);
        let result = quote!(::core::result::Result<#result, #runtime::Thrown>);
        let (quiet, all) = (quote!(#[allow(unused, clippy::all)]), 0..self.cases.len());
        let mut methods: TokenStream = all.clone().map(|index| self.helpers(index)).collect();

        let leave = quote!(#runtime::transfer_to_interpreter(); self.__activate(__frame, #inputs));
        let go_on = if let Some(name) = &self.uncached {
            methods.extend(self.uncached_methods(name, &result));
            let site = self.has_site().then(|| quote!(__frame.at(self.cases.site);));
            let owner = self.has_child().then(|| quote!(__frame.function(),));
            quote!(#site return self.__learn(__frame.thread(), #owner #inputs);)
        } else {
            let inactive = self.run_inactive();
            methods
                .extend(quote!(#[cold] #quiet fn __go_on(#parameters __active: #set) -> #result { #inactive #leave }));
            quote!(return self.__go_on(__frame, #inputs __active);)
        };
        let mut miss = quote!(if #runtime::__cases::is_cautious() { #go_on } #leave);

        let active: Vec<_> = all.clone().map(|index| self.if_active(index)).collect();
        let (common, rare) = active.split_at(self.cases.iter().position(|case| case.is_rare).unwrap_or(active.len()));
        if !rare.is_empty() {
            methods.extend(
                quote!(#[inline(never)] #quiet fn __rare(#parameters __active: #set) -> #result { #(#rare)* #miss }),
            );
            miss = quote!(self.__rare(__frame, #inputs __active));
        }
        if self.cases.iter().any(|case| case.is_fallback) {
            let tests = self.cases.iter().enumerate().filter(|(_, case)| !case.is_fallback).map(|(index, case)| {
                let (initialize, found) = (initialize(case), guarded(case, quote!(return true;)));
                self.if_typed(Scope::Frame, case, Some(self.can_grow(index)), quote!(#initialize #found))
            });
            methods.extend(quote!(#[inline] #quiet fn __has_inactive_case(#parameters __active: #set) -> bool { #(#tests)* false }));
        }
        let activate = all.map(|index| self.activate(index));
        quote!(impl Node {
            /// Runs the first case that applies to the operands, which it activates if need be.
            #[inline(always)]
            #quiet
            pub fn execute(#parameters) -> #result {
                let __active = #runtime::stable(&self.cases.__active);
                #(#common)*
                #miss
            }

            #[boundary]
            #[cold]
            #[inline(never)]
            #quiet
            fn __activate(#parameters) -> #result {
                loop {
                    // Compiled code gets here with the state that it was made for, and the case may be active by now.
                    let __active = self.cases.__active.get();
                    #(#active)*
                    #(#activate)*
                    ::core::unreachable!("a case that replaces another must apply wherever that did")
                }
            }

            #methods
        })
    }
}
