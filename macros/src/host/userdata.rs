//! `#[derive(UserData)]`: fields, tracing, and the conversion back from the guest.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Field, Fields, Result, parse_quote};

use super::{Settings, definitions};

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let (ty, name) = (&input.ident, Settings::read(&input.attrs, &["name"])?.name_or(&input.ident));
    let ((accessors, descriptions), arms) = match &input.data {
        Data::Struct(structure) => {
            let accessors = structure.fields.iter().zip(structure.fields.members()).map(accessors);
            (
                accessors.collect::<Result<(TokenStream, TokenStream)>>()?,
                vec![trace_arm(quote!(Self), &structure.fields)],
            )
        }
        Data::Enum(enumeration) => {
            let arm = |syn::Variant { ident, fields, .. }: &_| trace_arm(quote!(Self::#ident), fields);
            (Default::default(), enumeration.variants.iter().map(arm).collect())
        }
        Data::Union(_) => return Err(Error::new_spanned(ty, "a union cannot be `UserData`: wrap it in a struct")),
    };
    let docs = definitions::docs(&input.attrs);
    let (parameters, arguments, clause) = input.generics.split_for_impl();
    let mut cloned = input.generics.clone();
    // With a binder, the bound may be false.
    cloned.make_where_clause().predicates.push(parse_quote!(for<'__a> Self: ::core::clone::Clone));
    let cloned = &cloned.where_clause;
    Ok(quote! {
        impl #parameters ::perigord::UserData for #ty #arguments #clause {
            fn name() -> &'static str {
                #name
            }

            fn register(members: &mut ::perigord::Members<Self>) {
                #[allow(unused_imports)]
                use ::perigord::__derived::NoMethods as _;
                #accessors
                Self::__perigord_methods(members);
            }

            fn define(class: &mut ::perigord::ClassDefinition<'_>) {
                #[allow(unused_imports)]
                use ::perigord::__derived::NoMethods as _;
                class.docs(#docs);
                #descriptions
                Self::__perigord_define(class);
            }

            fn trace(&self, tracer: &mut ::perigord::Tracer<'_>) {
                ::perigord::Trace::trace(self, tracer);
            }
        }

        impl #parameters ::perigord::Trace for #ty #arguments #clause {
            #[allow(unused, clippy::needless_borrow)]
            fn trace(&self, tracer: &mut ::perigord::Tracer<'_>) {
                use ::perigord::__derived::{Traced as _, Untraced as _};
                match *self { #(#arms)* }
            }
        }

        impl #parameters ::perigord::FromValue for #ty #arguments #cloned {
            fn from_value(value: ::perigord::Value, engine: &::perigord::Engine) -> ::perigord::Result<Self> {
                let object: ::perigord::__derived::Borrowed<Self> = ::perigord::FromValue::from_value(value, engine)?;
                object.0.borrow_scoped(<Self as ::core::clone::Clone>::clone)
            }
        }
    })
}

/// The code that registers a field, and the code that describes it.
fn accessors((field, member): (&Field, syn::Member)) -> Result<(TokenStream, TokenStream)> {
    let settings = Settings::read(&field.attrs, &["skip", "get", "set", "name"])?;
    let name = match (&field.ident, &settings.name) {
        _ if settings.skip => return Ok(Default::default()),
        (Some(ident), _) => settings.name_or(ident),
        (None, Some(name)) => name.clone(),
        (None, None) if settings.get || settings.set => {
            return Err(Error::new_spanned(field, "give this field a name, with `name = \"…\"`"));
        }
        (None, None) => return Ok(Default::default()),
    };
    let (ty, span) = (&field.ty, field.ty.span());
    let getter = (settings.get || !settings.set).then(|| {
        quote_spanned!(span=> members.add_field_getter(#name, |_, this| {
            ::core::result::Result::Ok(<#ty as ::core::clone::Clone>::clone(&this.#member))
        });)
    });
    let setter = (settings.set || !settings.get).then(|| {
        quote_spanned!(span=> members.add_field_setter(#name, |_, this, value: #ty| {
            this.#member = value;
            ::core::result::Result::Ok(())
        });)
    });
    let is_plain = ["bool", "f32", "f64", "i32", "u32", "i64"].contains(&&*quote!(#ty).to_string());
    // The accessors borrow the field as this type, so it has that and is aligned.
    let plain = is_plain.then(|| {
        quote!(unsafe { ::perigord::__derived::mark_plain::<Self, #ty>(members, #name, ::core::mem::offset_of!(Self, #member)) };)
    });
    Ok((quote!(#getter #setter #plain), definitions::field(&name, ty, &field.attrs)))
}

fn trace_arm(path: TokenStream, fields: &Fields) -> TokenStream {
    let (members, names) = (fields.members(), (0..fields.len()).map(|index| format_ident!("field{index}")));
    let names: Vec<_> = names.collect();
    quote!(#path { #(#members: ref #names),* } => { #((&::perigord::__derived::Field(#names)).trace_field(tracer);)* })
}
