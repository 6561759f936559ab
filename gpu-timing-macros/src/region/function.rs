//! A function whose statements are left as tokens, so that half-typed code still works in an editor.

use proc_macro2::TokenStream;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, Result, Signature, Token, Visibility, braced, token};

pub struct Function {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub signature: Signature,
    pub braces: token::Brace,
    pub inner_attributes: Vec<Attribute>,
    pub statements: TokenStream,
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        let (attributes, visibility) = (input.call(Attribute::parse_outer)?, input.parse()?);
        let signature: Signature = input.parse().map_err(|error| {
            Error::new(error.span(), "this attribute goes on a function: use `region!` to time a block")
        })?;
        if input.peek(Token![;]) {
            return Err(Error::new(signature.ident.span(), "a region needs a body: put it on the implementations"));
        }
        let body;
        let braces = braced!(body in input);
        let (inner_attributes, statements) = (body.call(Attribute::parse_inner)?, body.parse()?);
        Ok(Self { attributes, visibility, signature, braces, inner_attributes, statements })
    }
}
