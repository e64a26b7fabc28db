//! `#[perigord::partial]`: the runtime's attribute, and the glue by which a script calls the function.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, Item, ReturnType, Type};

pub fn expand(item: &Item) -> TokenStream {
    let partial = quote!(#[::perigord::runtime::partial(crate = ::perigord::runtime)]);
    let glue = if let Item::Fn(function) = item { glue(&function.sig, &partial) } else { None };
    quote!(#partial #item #glue)
}

/// None for a function that only other partial code can call.
fn glue(signature: &syn::Signature, partial: &TokenStream) -> Option<TokenStream> {
    let scalar = |ty: &Type| ["f64", "i64", "bool"].contains(&&*ty.to_token_stream().to_string()).then(|| ty.clone());
    let parameter = |input: &FnArg| if let FnArg::Typed(typed) = input { scalar(&typed.ty) } else { None };
    let types = signature.inputs.iter().map(parameter).collect::<Option<Vec<_>>>()?;
    let result = if let ReturnType::Type(_, ty) = &signature.output { scalar(ty)? } else { return None };
    if !signature.generics.params.is_empty() || signature.unsafety.is_some() {
        return None;
    }
    let (function, name) = (&signature.ident, signature.ident.to_string());
    let indices: Vec<_> = (0..types.len()).collect();
    let names: Vec<_> = indices.iter().map(|index| format_ident!("__argument{index}")).collect();
    Some(quote! {
        const _: () = {
            use ::perigord::runtime::host::{InlinedFunction as __Inlined, Scalar as __Scalar};
            use ::perigord::runtime::{Thread as __Thread, Values as __Values};

            ::perigord::runtime::opaque!(#function);

            impl ::core::default::Default for #function {
                fn default() -> Self {
                    Self {}
                }
            }

            impl ::perigord::PartialFunction for #function {
                const NAME: &'static str = #name;
            }

            #partial
            #[allow(unused_variables)]
            impl __Inlined for #function {
                fn apply(&self, __thread: &__Thread, __arguments: __Values) -> __Values {
                    #(let Some(#names) = <#types as __Scalar>::from_guest(__arguments.get(#indices), __thread) else {
                        return __Values::DECLINED;
                    };)*
                    <#result as __Scalar>::into_guest(#function(#(#names),*), __thread)
                }

                #[native]
                fn complain(&self, __thread: &__Thread, __arguments: __Values) -> (usize, &'static str) {
                    #(if <#types as __Scalar>::from_guest(__arguments.get(#indices), __thread).is_none() {
                        return (#indices + 1, <#types as __Scalar>::NAME);
                    })*
                    (1, "another value")
                }
            }
        };
    })
}
