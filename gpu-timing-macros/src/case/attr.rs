//! Parses the attribute's arguments.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, LitStr, Result, Token, Type, bracketed, parenthesized, token};

#[derive(Default)]
pub struct Options {
    /// Every key that was given.
    pub keys: Vec<Ident>,
    pub name: Option<Expr>,
    pub tags: Vec<Expr>,
    pub requires: Vec<Ident>,
    pub on_request: Option<Expr>,
    pub axes: Vec<Axis>,
    pub baseline: Vec<Choice>,
    /// Fields of `Settings`. The compiler checks their names, so they are listed only there.
    pub settings: Vec<Assignment>,
    /// Parameters of the stopping criterion.
    pub parameters: Vec<Assignment>,
}

pub struct Assignment {
    pub key: Ident,
    pub value: Expr,
}

/// `axis = value`, in `baseline = (...)`.
pub struct Choice {
    pub parameter: Ident,
    /// A type or an expression. Which of them depends on the function.
    pub value: TokenStream,
}

/// `n = values`, or `(m, n) = values`.
pub struct Axis {
    pub names: Vec<AxisName>,
    pub is_zipped: bool,
    /// Types or an expression. Which of them depends on the function.
    pub values: TokenStream,
}

/// `n`, or `n as "Elements"`.
pub struct AxisName {
    pub parameter: Ident,
    pub display: Option<LitStr>,
}

impl AxisName {
    pub fn shown(&self) -> String {
        self.display.as_ref().map_or_else(|| self.parameter.unraw().to_string(), LitStr::value)
    }
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            let key: Ident = input.parse().map_err(|error| Error::new(error.span(), KEYS))?;
            if options.keys.contains(&key) {
                return Err(Error::new_spanned(&key, format!("`{key}` is given twice: keep one")));
            }
            options.keys.push(key.clone());
            if input.parse::<Token![=]>().is_err() {
                return Err(Error::new_spanned(&key, format!("`{key}` needs a value: write `{key} = ...`")));
            }
            match key.to_string().as_str() {
                "name" => options.name = Some(input.parse()?),
                "tags" => options.tags = in_brackets(input, r#"write a list: `tags = ["blas"]`"#)?,
                "on_request" => options.on_request = Some(input.parse()?),
                "requires" => options.requires = requirements(input)?,
                "axes" => options.axes = in_parentheses(input, "write the axes in parentheses: `axes = (n = [1, 2])`")?,
                "baseline" => options.baseline = in_parentheses(input, r#"write `baseline = (variant = "naive")`"#)?,
                "parameters" => options.parameters = in_parentheses(input, "write `parameters = (max_noise = 0.3)`")?,
                // No setting takes a list, so this is a misspelt key or an axis outside `axes`.
                _ if input.peek(token::Bracket) || input.peek(token::Paren) => {
                    return Err(Error::new_spanned(&key, KEYS));
                }
                _ => options.settings.push(Assignment { key, value: input.parse()? }),
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}

const KEYS: &str = "expected `axes = (n = [...])`, `name`, `tags`, `requires`, `on_request`, `baseline`, `parameters`, \
                    or a setting such as `timeout`";

fn requirements(input: ParseStream) -> Result<Vec<Ident>> {
    let paths: Vec<syn::Path> = in_brackets(input, "write a list of capabilities: `requires = [Fp64]`")?;
    Ok(paths.into_iter().filter_map(|path| Some(path.segments.into_iter().next_back()?.ident)).collect())
}

fn in_brackets<T: Parse>(input: ParseStream, help: &str) -> Result<Vec<T>> {
    if !input.peek(token::Bracket) {
        return Err(input.error(help));
    }
    let content;
    bracketed!(content in input);
    Ok(Punctuated::<T, Token![,]>::parse_terminated(&content)?.into_iter().collect())
}

fn in_parentheses<T: Parse>(input: ParseStream, help: &str) -> Result<Vec<T>> {
    if !input.peek(token::Paren) {
        return Err(input.error(help));
    }
    let content;
    parenthesized!(content in input);
    Ok(Punctuated::<T, Token![,]>::parse_terminated(&content)?.into_iter().collect())
}

impl Parse for Assignment {
    fn parse(input: ParseStream) -> Result<Self> {
        let key = input.parse()?;
        input.parse::<Token![=]>()?;
        Ok(Self { key, value: input.parse()? })
    }
}

impl Parse for Choice {
    fn parse(input: ParseStream) -> Result<Self> {
        let help = |error: Error| Error::new(error.span(), "write a baseline as `parameter = value`");
        let parameter = input.parse().map_err(help)?;
        input.parse::<Token![=]>().map_err(help)?;
        let ahead = input.fork();
        let is_type = ahead.parse::<Type>().is_ok() && (ahead.is_empty() || ahead.peek(Token![,]));
        let value = if is_type {
            input.parse::<Type>()?.into_token_stream()
        } else {
            input.parse::<Expr>().map_err(help)?.into_token_stream()
        };
        Ok(Self { parameter, value })
    }
}

impl Parse for Axis {
    fn parse(input: ParseStream) -> Result<Self> {
        let (is_zipped, start) = (input.peek(token::Paren), input.span());
        let names: Vec<AxisName> = if is_zipped { in_parentheses(input, "")? } else { vec![input.parse()?] };
        if names.is_empty() || input.parse::<Token![=]>().is_err() || input.is_empty() {
            return Err(Error::new(start, "write an axis as `parameter = values`"));
        }
        // A list of types is not an expression, but it is always one bracketed group.
        let ahead = input.fork();
        let is_list = ahead.peek(token::Bracket)
            && ahead.parse::<TokenTree>().is_ok()
            && (ahead.is_empty() || ahead.peek(Token![,]));
        let values =
            if is_list { input.parse::<TokenTree>()?.into() } else { input.parse::<Expr>()?.into_token_stream() };
        Ok(Self { names, is_zipped, values })
    }
}

impl Parse for AxisName {
    fn parse(input: ParseStream) -> Result<Self> {
        let parameter = input.parse().map_err(|error| {
            Error::new(
                error.span(),
                r#"an axis is named after a parameter: write `n = ...`, or `n as "Elements" = ...`"#,
            )
        })?;
        let display = input.parse::<Option<Token![as]>>()?.map(|_| input.parse()).transpose()?;
        Ok(Self { parameter, display })
    }
}
