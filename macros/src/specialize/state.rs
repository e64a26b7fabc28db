//! The type of a node's field `cases`: the set of active cases, and what each has cached.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::Generics;

use super::Node;
use super::case::{Cached, Case};
use super::types::{inside, mentions};

/// The field that counts the entries that a case has ever made. One whose object died is not made again, so that the
/// state only moves towards generic.
pub fn used(case: &Case) -> Ident {
    format_ident!("__used_by_{}", case.name)
}

impl Node {
    /// Where a cached value is kept. A heap object is held weakly.
    fn holder(&self, Cached { ty, .. }: &Cached) -> TokenStream {
        let runtime = &self.runtime;
        match inside(ty, "Gc") {
            Some(object) => quote!(#runtime::Weak<#object>),
            None => quote!(#runtime::Final<::core::option::Option<#ty>>),
        }
    }

    /// Those of the node's type parameters that these types name.
    fn generics_of<'a>(node: &Generics, cached: impl Iterator<Item = &'a Cached> + Clone) -> Generics {
        let is_needed = |name: &Ident| cached.clone().any(|cached| mentions(&cached.ty, &name.to_string()));
        let needed = node.type_params().filter(|parameter| is_needed(&parameter.ident));
        syn::parse_quote!(<#(#needed),*>)
    }

    pub(super) fn state_type(&self, generics: &Generics) -> TokenStream {
        let (Node { runtime, state, .. }, set) = (self, self.set_type());
        let (mut types, mut fields, mut defaults, mut visits) = (quote!(), quote!(), quote!(), quote!());
        let mut descriptions = Vec::new();
        for case in &self.cases {
            let (name, used, mut entries) = (&case.name, used(case), quote!(None::<u8>));
            if let Some(Cached { name: label, ty, .. }) = &case.child {
                fields.extend(quote!(#name: #runtime::__cases::CachedChild<#ty>,));
                defaults.extend(quote!(#name: Default::default(),));
                visits.extend(quote!(#runtime::Part::visit(&self.#name, ::core::stringify!(#label), visitor);));
            } else if !case.cached.is_empty() {
                let (entry, limit) = (format_ident!("__{state}_{name}"), usize::from(case.limit));
                let names: Vec<_> = case.cached.iter().map(|cached| &cached.name).collect();
                let holders = case.cached.iter().map(|cached| self.holder(cached));
                let own = Node::generics_of(generics, case.cached.iter());
                let arguments = own.split_for_impl().1;
                types.extend(quote! {
                    #[derive(#runtime::Fields, #runtime::Part)]
                    #[perigord(crate = #runtime)]
                    #[allow(non_camel_case_types)]
                    struct #entry #own { #(#names: #holders),* }
                });
                fields.extend(quote!(#name: [#entry #arguments; #limit], #used: ::core::cell::Cell<u8>,));
                defaults.extend(quote! {
                    #name: ::core::array::from_fn(|_| #entry { #(#names: Default::default()),* }),
                    #used: Default::default(),
                });
                visits.extend(quote!(#runtime::Part::visit(&self.#name, ::core::stringify!(#name), visitor);));
                entries = quote!(Some(self.#used.get()));
            }
            descriptions.push(quote!((::core::stringify!(#name), #entries)));
        }
        let generics =
            Node::generics_of(generics, self.cases.iter().flat_map(|case| case.cached.iter().chain(&case.child)));
        let arguments = generics.split_for_impl().1;
        let (held, held_types): (Vec<_>, Vec<_>) = self.holds.iter().map(|held| (&held.name, &held.ty)).unzip();
        let value = quote!(Self { __active: Default::default(), #(#held,)* #defaults });
        let constructor = if held.is_empty() {
            quote!(impl #generics Default for #state #arguments { fn default() -> Self { #value } })
        } else {
            quote! {
                impl #generics #state #arguments {
                    /// The state of a node that has not run.
                    pub fn new(#(#held: #held_types),*) -> Self { #value }
                }
                // Nothing shows the held fields to the collector.
                const _: () = { #(#runtime::__cases::plain::<#held_types>();)* };
            }
        };
        let site = self.has_site().then(|| quote!(visitor.site(self.site);));
        quote! {
            #types

            /// The cases that a node has needed so far.
            #[derive(#runtime::Fields)]
            #[perigord(crate = #runtime)]
            pub struct #state #generics {
                __active: ::core::cell::Cell<#set>,
                #(pub(crate) #held: #held_types,)*
                #fields
            }

            #constructor

            impl #generics ::core::fmt::Display for #state #arguments {
                fn fmt(&self, formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    #runtime::__cases::show(self.__active.get().into(), &[#(#descriptions),*], formatter)
                }
            }

            impl #generics #runtime::inspect::Recorded for #state #arguments {
                fn read(&self) -> #runtime::inspect::Reading {
                    #runtime::__cases::read(self.__active.get().into(), &[#(#descriptions),*])
                }

                // Activation looks at the option itself.
                fn generalize(&self) {}

                fn change_paths(&self, change: &mut dyn FnMut(u32) -> u32) {
                    self.__active.set(change(self.__active.get().into()) as #set);
                }
            }

            unsafe impl #generics #runtime::Part for #state #arguments {
                fn visit(&self, name: &'static str, visitor: &mut dyn #runtime::Visitor) {
                    #site
                    visitor.recorded(name, self);
                    #visits
                }
            }
        }
    }
}
