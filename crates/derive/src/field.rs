//! The code for `#[derive(Field)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Result};

use crate::attributes::root_of_enum;

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let Data::Enum(data) = &input.data else {
        return Err(Error::new_spanned(&input.ident, "only an enum without fields can derive `Field`"));
    };
    if let Some(variant) = data.variants.iter().find(|variant| !variant.fields.is_empty()) {
        return Err(Error::new_spanned(&variant.fields, "only an enum without fields can derive `Field`"));
    }
    let (root, ident) = (root_of_enum(&input.attrs)?, &input.ident);
    let arms = data.variants.iter().map(|variant| {
        let (ident, name) = (&variant.ident, variant.ident.unraw().to_string());
        quote!(Self::#ident { .. } => #name)
    });
    Ok(quote! {
        impl #root::Field for #ident {
            const KIND: #root::__private::event::Kind = #root::__private::event::Kind::Text;

            #[inline]
            fn give(&self, sink: &mut impl #root::__private::event::Sink) {
                let name: &str = match *self { #(#arms,)* };
                sink.text(name.as_bytes());
            }
        }
    })
}
