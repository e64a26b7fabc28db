//! The node as an expression, a statement or an intrinsic: getting the operands, and handing them to `execute`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ItemImpl;

use super::types::{into_value, is_named};
use super::{Node, Source};

impl Node {
    fn evaluate_operands(&self) -> Option<TokenStream> {
        let (values, indices) = (&self.values, 0..self.values.len());
        Some(match &self.source {
            Source::Caller => return None,
            Source::Arguments => quote!(#(let #values = arguments.get(frame, #indices);)*),
            Source::Tuple(operands) => quote!(let (#(#values),*) = #operands;),
            Source::Children(children) => match &children[..] {
                [only] => quote!(let #(#values)* = self.#only.evaluate(frame)?;),
                [left, right] => {
                    quote!(let (#(#values),*) = self.#right.evaluate_after(frame, self.#left.evaluate(frame)?)?;)
                }
                _ => quote! {
                    let __top = frame.top();
                    #(frame.push(self.#children.evaluate(frame)?);)*
                    #(let #values = frame.get(__top + #indices);)*
                    frame.truncate(__top);
                },
            },
        })
    }

    pub(super) fn role(&self, block: &ItemImpl) -> Option<TokenStream> {
        let (Node { runtime, values, result, .. }, operands) = (self, self.evaluate_operands()?);
        let method = |name: TokenStream, result: TokenStream, body: TokenStream| quote!(fn #name(&self, frame: &#runtime::Frame) -> ::core::result::Result<#result, #runtime::Thrown> { #body });
        let evaluate = |body| method(quote!(evaluate), quote!(#runtime::Value), body);
        let call = quote!(self.execute(frame, #(#values),*));
        let direct = |name| method(name, quote!(#result), quote!(#operands #call));
        let (role, methods) = if let Source::Arguments = self.source {
            let call = quote! {
                fn call(&self, frame: &#runtime::Frame, arguments: #runtime::Arguments)
                    -> ::core::result::Result<#result, #runtime::Thrown>
                {
                    #operands
                    self.execute(frame, #(#values,)* arguments)
                }
            };
            (quote!(Intrinsic), vec![call])
        } else if is_named(result, "Flow") {
            (quote!(Statement), vec![direct(quote!(execute))])
        } else if is_named(result, "Value") {
            (quote!(Expression), vec![direct(quote!(evaluate))])
        } else if is_named(result, "Values") {
            let first = evaluate(quote!(Ok(self.evaluate_all(frame)?.first())));
            (quote!(Expression), vec![first, direct(quote!(evaluate_all))])
        } else {
            let value = into_value(runtime, result, quote!(#call?));
            let test = is_named(result, "bool").then(|| direct(quote!(test)));
            (quote!(Expression), [evaluate(quote!(#operands Ok(#value)))].into_iter().chain(test).collect())
        };
        let (ty, (generics, _, clause)) = (&block.self_ty, block.generics.split_for_impl());
        Some(quote! {
            #[#runtime::partial(crate = #runtime)]
            #[allow(unused_parens)]
            impl #generics #runtime::#role for #ty #clause { #(#methods)* }
        })
    }
}
