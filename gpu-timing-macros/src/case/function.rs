//! A function whose body is left as tokens, so that half-typed code still works in an editor.

use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Result, Signature, Visibility};

pub struct Function {
    pub attributes: Vec<Attribute>,
    pub signature: Signature,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        input.parse::<Visibility>()?;
        let signature = input.parse().map_err(|error| Error::new(error.span(), "this attribute goes on a function"))?;
        input.parse::<TokenStream>()?;
        Ok(Self { attributes, signature })
    }
}
