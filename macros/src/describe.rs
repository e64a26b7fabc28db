//! The derives that tell the builder how a type is laid out, and how it splits into words.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Attribute, Data, DeriveInput, Error, Fields, GenericParam, Generics, Result, parse_quote};

use crate::partial::quiet;
use crate::signature::{static_generics, static_type};

/// What `#[flat(…)]`, `#[fields(…)]` and `#[perigord(…)]` say.
pub struct Settings {
    pub runtime: syn::Path,
    control: bool,
    /// The word `unsafe` of `unsafe(payload)`.
    payload: Option<Span>,
    deref: Option<Ident>,
}

impl Settings {
    pub fn read(attributes: &[Attribute]) -> Result<Settings> {
        let mut settings = Settings { runtime: crate::default_runtime(), control: false, payload: None, deref: None };
        let ours =
            |attribute: &&Attribute| ["flat", "fields", "perigord"].iter().any(|name| attribute.path().is_ident(name));
        for attribute in attributes.iter().filter(ours) {
            attribute.parse_nested_meta(|meta| {
                match meta.path.to_token_stream().to_string().as_str() {
                    "crate" => settings.runtime = meta.value()?.parse()?,
                    "deref" => settings.deref = Some(meta.value()?.parse()?),
                    "control" => settings.control = true,
                    "payload" => return Err(meta.error("the collector trusts this: write `unsafe(payload)`")),
                    "unsafe" => meta.parse_nested_meta(|inner| {
                        settings.payload = Some(meta.path.require_ident()?.span());
                        if inner.path.is_ident("payload") { Ok(()) } else { Err(inner.error("expected `payload`")) }
                    })?,
                    _ => {
                        return Err(
                            meta.error("expected `control`, `unsafe(payload)`, `deref = method` or `crate = path`")
                        );
                    }
                }
                Ok(())
            })?;
        }
        Ok(settings)
    }
}

/// The type, with `'static` for its lifetimes.
fn static_self(input: &DeriveInput) -> TokenStream {
    let name = &input.ident;
    let arguments = input.generics.params.iter().map(|parameter| match parameter {
        GenericParam::Lifetime(_) => quote!('static),
        GenericParam::Type(syn::TypeParam { ident, .. }) | GenericParam::Const(syn::ConstParam { ident, .. }) => {
            quote!(#ident)
        }
    });
    quote!(#name<#(#arguments),*>)
}

fn reflect(input: &DeriveInput, settings: &Settings, generics: &Generics, description: TokenStream) -> TokenStream {
    let (runtime, ty, clause, quiet) = (&settings.runtime, static_self(input), &generics.where_clause, quiet(&[]));
    let control = settings.control.then(|| quote!(.control()));
    let deref = settings.deref.as_ref().map(|name| quote!(.deref(|| #runtime::__method::info_of!(Self, #name))));
    quote! {
        #quiet unsafe impl #generics #runtime::__method::Reflect for #ty #clause {
            fn describe() -> #runtime::__method::Type {
                use #runtime::__method as __m;
                #description #control #deref
            }
        }
    }
}

/// `#[derive(Fields)]`. A reference to a node also coerces to `&dyn Node`.
pub fn fields(input: &DeriveInput, node: bool) -> Result<TokenStream> {
    let (settings, mut generics) = (Settings::read(&input.attrs)?, static_generics(&input.generics));
    let fields = if let Data::Struct(structure) = &input.data { &structure.fields } else { &Fields::Unit };
    let members = fields.members().zip(fields).map(|(member, field)| {
        let (name, ty) = (member.to_token_stream().to_string(), static_type(&field.ty));
        quote!(__m::Member(#name, ::core::mem::offset_of!(Self, #member), ::core::any::TypeId::of::<#ty>()))
    });
    let runtime = &settings.runtime;
    let upcast = node.then(|| {
        generics.make_where_clause().predicates.push(parse_quote!(Self: #runtime::Node));
        quote!(.upcast(__m::conversion(|node: &'static Self| node as &'static dyn #runtime::Node)))
    });
    Ok(reflect(input, &settings, &generics, quote!(__m::Type::record::<Self>(::std::vec![#(#members),*]) #upcast)))
}

/// The fields of a struct or of one variant.
struct Parts {
    members: Vec<syn::Member>,
    names: Vec<Ident>,
    types: Vec<syn::Type>,
    descriptions: Vec<TokenStream>,
}

impl Parts {
    fn of(fields: &Fields, in_struct: bool) -> Result<Parts> {
        let (members, types): (Vec<_>, Vec<_>) =
            (fields.members().collect(), fields.iter().map(|f| static_type(&f.ty)).collect());
        let mut descriptions = Vec::new();
        for ((member, ty), field) in members.iter().zip(&types).zip(fields) {
            let (name, payload) = (member.to_token_stream().to_string(), Settings::read(&field.attrs)?.payload);
            let offset = if in_struct { quote!(::core::mem::offset_of!(Self, #member)) } else { quote!(0) };
            // The block has the span of the author's own word, so `forbid(unsafe_code)` sees it.
            let payload = payload.map_or_else(|| quote!(false), |span| quote_spanned!(span=> unsafe { true }));
            descriptions.push(quote!(__m::Field::new::<#ty>(#name, #offset, #payload)));
        }
        Ok(Parts {
            names: (0..members.len()).map(|index| format_ident!("__f{index}")).collect(),
            members,
            types,
            descriptions,
        })
    }
}

pub fn flat(input: &DeriveInput) -> Result<TokenStream> {
    let (settings, mut generics) = (Settings::read(&input.attrs)?, static_generics(&input.generics));
    let runtime = &settings.runtime;
    let flat = quote!(#runtime::__method::Flat);
    let (types, description, flatten, rebuild) = match &input.data {
        Data::Struct(structure) => {
            let Parts { members, types, descriptions, .. } = Parts::of(&structure.fields, true)?;
            let description = quote!(__m::Type::structure::<Self>(::std::vec![#(#descriptions),*]));
            (
                types,
                description,
                quote!(#(#flat::flatten(&self.#members, __w);)*),
                quote!(Self { #(#members: __w.read()),* }),
            )
        }
        Data::Enum(enumeration) => variants(enumeration, &flat)?,
        Data::Union(_) => {
            return Err(Error::new_spanned(&input.ident, "a union cannot be `Flat`: use a struct of words"));
        }
    };
    if !generics.params.is_empty() {
        generics
            .make_where_clause()
            .predicates
            .extend(types.iter().map(|ty| -> syn::WherePredicate { parse_quote!(#ty: #flat) }));
    }
    let (reflect, ty, clause) =
        (reflect(input, &settings, &generics, description), static_self(input), &generics.where_clause);
    let (quiet, tag) = (quiet(&[]), usize::from(matches!(input.data, Data::Enum(_))));
    Ok(quote! {
        #reflect
        #quiet unsafe impl #generics #flat for #ty #clause {
            const WORDS: usize = #tag #(+ <#types as #flat>::WORDS)*;
            #[inline]
            fn flatten(&self, __w: &mut #runtime::__method::Words) { #flatten }
            #[inline(always)]
            fn rebuild(__w: &mut #runtime::__method::Words) -> Self { #rebuild }
        }
    })
}

/// An enum's field types, its description, and the bodies of `flatten` and `rebuild`.
fn variants(
    enumeration: &syn::DataEnum,
    flat: &TokenStream,
) -> Result<(Vec<syn::Type>, TokenStream, TokenStream, TokenStream)> {
    let castable = enumeration.variants.iter().all(|variant| matches!(variant.fields, Fields::Unit));
    let parts =
        enumeration.variants.iter().map(|variant| Parts::of(&variant.fields, false)).collect::<Result<Vec<_>>>()?;
    let words = |parts: &[Parts]| {
        let types = parts.iter().flat_map(|part| &part.types);
        quote!(0 #(+ <#types as #flat>::WORDS)*)
    };
    let (mut described, mut flatten, mut rebuild) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (variant, Parts { members, names, descriptions, .. })) in
        enumeration.variants.iter().zip(&parts).enumerate()
    {
        let (name, text) = (&variant.ident, variant.ident.to_string());
        let discriminant = if castable { quote!(Self::#name as i64 as u64) } else { quote!(#index as u64) };
        let (before, after) = (words(&parts[..index]), words(&parts[index + 1..]));
        described.push(
            quote!(__m::Variant { name: #text, discriminant: #discriminant, fields: ::std::vec![#(#descriptions),*] }),
        );
        flatten.push(match castable {
            true => quote!(Self::#name => __w.put(#discriminant),),
            false => quote!(Self::#name { #(#members: #names),* } => {
                __w.put(#discriminant); __w.pad(#before); #(#flat::flatten(#names, __w);)* __w.pad(#after);
            }),
        });
        let guard = (index + 1 < parts.len()).then(|| quote!(if __tag == #discriminant));
        rebuild.push(match castable {
            true => quote!(__tag #guard => Self::#name,),
            false => quote!(__tag #guard => {
                __w.skip(#before); let __value = Self::#name { #(#members: __w.read()),* }; __w.skip(#after); __value
            }),
        });
    }
    let description = quote!(__m::Type::enumeration::<Self>(::std::vec![#(#described),*]));
    let types = parts.into_iter().flat_map(|part| part.types).collect();
    Ok((types, description, quote!(match self { #(#flatten)* }), quote!(match __w.take() { #(#rebuild)* })))
}
