//! The code for `#[derive(Event)]`.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Field, Fields, GenericParam, Result};

use crate::attributes::{OnEvent, OnField, documentation};

/// Every event has these already.
const RESERVED_NAMES: [&str; 4] = ["startTime", "duration", "eventThread", "stackTrace"];
const MAX_FIELDS: usize = 64;

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let fields = match &input.data {
        Data::Struct(data) if !matches!(data.fields, Fields::Unnamed(_)) => &data.fields,
        Data::Struct(data) => return Err(Error::new_spanned(&data.fields, "an event's fields need names")),
        _ => {
            return Err(Error::new_spanned(
                &input.ident,
                "an event is a struct; for an enum in an event, derive `Field`",
            ));
        }
    };
    if let Some(parameter) =
        input.generics.params.iter().find(|parameter| !matches!(parameter, GenericParam::Lifetime(_)))
    {
        return Err(Error::new_spanned(parameter, "an event can be generic only over lifetimes"));
    }
    if let Some(extra) = fields.iter().nth(MAX_FIELDS) {
        return Err(Error::new_spanned(extra, format!("an event has at most {MAX_FIELDS} fields")));
    }

    let OnEvent { root, name, category, flags, texts } = OnEvent::parse(&input.attrs)?;
    let name = name.map_or_else(|| input.ident.unraw().to_string(), |name| name.value());
    let (label, description) = documentation(&input.attrs);
    let settings = flags.iter().map(|(setting, flag)| format!("{setting}={flag}"));
    let settings = settings
        .chain(texts.iter().map(|((setting, _), text)| format!("{setting}={}", text.value())))
        .collect::<Vec<_>>()
        .join(",");
    let setting_checks = texts.iter().map(|((_, kind), text)| {
        let kind = Ident::new(kind, text.span());
        quote_spanned!(text.span()=> ::core::assert!(ValueKind::#kind.parse(#text).is_some(), "{}", ValueKind::#kind.expectation());)
    });
    let mut names = Vec::new();
    let schemas = fields.iter().map(|field| field_schema(field, &mut names)).collect::<Result<Vec<_>>>()?;
    let (ident, members) = (&input.ident, fields.iter().map(|field| (&field.ident, field.ty.span())));
    let gives = members.map(|(member, span)| quote_spanned!(span=> __event::Field::give(&self.#member, __sink);));
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();

    Ok(quote! {
        const _: () = {
            use #root::__private::event as __event;

            const __FIELDS: &[__event::FieldSchema] = &[#(#schemas),*];
            static __TYPE: __event::EventType = __event::EventType::new(__event::Schema {
                name: #name,
                label: #label,
                description: #description,
                category: #category,
                settings: #settings,
                may_vary: false,
                fields: __FIELDS,
            });

            impl #impl_generics __event::Event for #ident #type_generics #where_clause {
                const TEXT_LIMIT: usize = __event::text_limit_for(__FIELDS);

                #[inline(always)]
                fn event_type() -> &'static __event::EventType {
                    &__TYPE
                }

                #[inline(always)]
                fn fields(&self, __sink: &mut impl __event::Sink) {
                    #(#gives)*
                }
            }
        };
        #(const _: () = {
            use #root::__private::settings::ValueKind;
            #setting_checks
        };)*
    })
}

fn field_schema(field: &Field, names: &mut Vec<String>) -> Result<TokenStream> {
    let OnField { name, unit } = OnField::parse(&field.attrs)?;
    let own_name = field.ident.as_ref().map(|ident| (ident.unraw().to_string(), ident.span()));
    let (name, span) =
        name.map(|name| (name.value(), name.span())).or(own_name).unwrap_or((String::new(), Span::call_site()));
    if RESERVED_NAMES.contains(&name.as_str()) || names.contains(&name) {
        return Err(Error::new(
            span,
            format!("the event already has a field `{name}`; give this one another with #[event(name = \"...\")]"),
        ));
    }
    names.push(name.clone());
    let (label, description) = documentation(&field.attrs);
    let field_type = with_static_lifetimes(field.ty.to_token_stream());
    let [kind, is_optional] = ["KIND", "IS_OPTIONAL"].map(|constant| {
        let constant = Ident::new(constant, field.ty.span());
        quote_spanned!(field.ty.span()=> <#field_type as __event::Field>::#constant)
    });
    let unit = unit.map_or(quote!(__event::Unit::None), |unit| {
        quote_spanned!(unit.span()=> {
            ::core::assert!(__event::Unit::#unit.suits(#kind), "this unit does not suit the field's type");
            __event::Unit::#unit
        })
    });
    Ok(quote! {
        __event::FieldSchema {
            name: #name,
            label: #label,
            description: #description,
            field_type: __event::FieldType { kind: #kind, unit: #unit, is_optional: #is_optional },
        }
    })
}

/// The description is a static, where the struct's lifetimes cannot be named.
fn with_static_lifetimes(tokens: TokenStream) -> TokenStream {
    let mut follows_tick = false;
    let replace = |token: TokenTree| {
        let is_lifetime =
            std::mem::replace(&mut follows_tick, matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\''));
        match token {
            TokenTree::Ident(name) if is_lifetime => Ident::new("static", name.span()).into(),
            TokenTree::Group(group) => {
                let mut replaced = proc_macro2::Group::new(group.delimiter(), with_static_lifetimes(group.stream()));
                replaced.set_span(group.span());
                replaced.into()
            }
            other => other,
        }
    };
    tokens.into_iter().map(replace).collect()
}
