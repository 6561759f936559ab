//! Parses the attribute's arguments.

use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, Result, Token};

const KEYS: &str = "expected `name = \"...\"`, `on = stream_or_queue` or `label = value`";

#[derive(Default)]
pub struct Options {
    pub name: Option<Expr>,
    pub on: Option<Expr>,
    pub label: Option<Expr>,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            let key: Ident = input.parse().map_err(|error| Error::new(error.span(), KEYS))?;
            let slot = match key.to_string().as_str() {
                "name" => &mut options.name,
                "on" => &mut options.on,
                "label" => &mut options.label,
                _ => return Err(Error::new(key.span(), KEYS)),
            };
            input.parse::<Token![=]>().map_err(|_| Error::new(key.span(), KEYS))?;
            if slot.replace(input.parse()?).is_some() {
                return Err(Error::new(key.span(), format!("`{key}` is given twice")));
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}
