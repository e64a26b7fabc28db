//! `#[perigord::partial]`: the runtime's attribute, and the glue by which a script calls the function.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, Ident, Item, ReturnType, Type};

pub fn expand(item: &Item) -> TokenStream {
    let (partial, glue) = (partial(), if let Item::Fn(function) = item { glue(&function.sig) } else { None });
    quote!(#partial #item #glue)
}

pub fn partial() -> TokenStream {
    quote!(#[::perigord::runtime::partial(crate = ::perigord::runtime)])
}

pub fn is_scalar(ty: &Type) -> bool {
    ["f64", "i64", "bool"].contains(&&*ty.to_token_stream().to_string())
}

/// None for a function that only other partial code can call.
fn glue(signature: &syn::Signature) -> Option<TokenStream> {
    let scalar = |ty: &Type| is_scalar(ty).then(|| ty.clone());
    let parameter = |input: &FnArg| if let FnArg::Typed(typed) = input { scalar(&typed.ty) } else { None };
    let types = signature.inputs.iter().map(parameter).collect::<Option<Vec<_>>>()?;
    let result = if let ReturnType::Type(_, ty) = &signature.output { scalar(ty)? } else { return None };
    if !signature.generics.params.is_empty() || signature.unsafety.is_some() {
        return None;
    }
    let (function, name) = (&signature.ident, signature.ident.to_string());
    let implementation = implementation(function, &types, Some(&result), false);
    Some(quote! {
        #implementation

        impl ::perigord::PartialFunction for #function {
            const NAME: &'static str = #name;
        }
    })
}

/// Of `InlinedFunction`. A method takes an address before the parameters of these types.
pub fn implementation(function: &Ident, types: &[Type], result: Option<&Type>, is_method: bool) -> TokenStream {
    let (indices, partial): (Vec<_>, _) = ((usize::from(is_method)..).take(types.len()).collect(), partial());
    let names: Vec<_> = indices.iter().map(|index| format_ident!("__argument{index}")).collect();
    let address = is_method.then(|| quote!(__arguments.get(0).payload() as usize,));
    let call = quote!(#function(#address #(#names),*));
    let call = match result {
        Some(result) => quote!(<#result as __Scalar>::into_guest(#call, __thread)),
        None => quote!(#call; __Values::NONE),
    };
    quote! {
        const _: () = {
            #[allow(unused_imports)]
            use ::perigord::runtime::host::{InlinedFunction as __Inlined, Scalar as __Scalar};
            use ::perigord::runtime::{Thread as __Thread, Values as __Values};

            ::perigord::runtime::opaque!(#function);

            impl ::core::default::Default for #function {
                fn default() -> Self {
                    Self {}
                }
            }

            #partial
            #[allow(unused_variables)]
            impl __Inlined for #function {
                fn apply(&self, __thread: &__Thread, __arguments: __Values) -> __Values {
                    #(let Some(#names) = <#types as __Scalar>::from_guest(__arguments.get(#indices), __thread) else {
                        return __Values::DECLINED;
                    };)*
                    #call
                }

                #[native]
                fn complain(&self, __thread: &__Thread, __arguments: __Values) -> (usize, &'static str) {
                    #(if <#types as __Scalar>::from_guest(__arguments.get(#indices), __thread).is_none() {
                        return (#indices + 1, <#types as __Scalar>::NAME);
                    })*
                    (0, "")
                }
            }
        };
    }
}
