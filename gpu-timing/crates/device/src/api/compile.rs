//! What the backends' `compile` methods share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base::{Result, bail, lock};

/// A compiler's flags: one string with spaces between them, or a list of strings. It is sealed.
pub trait CompilerOptions: Listed {}

impl<T: Listed + ?Sized> CompilerOptions for T {}

/// The crate's side of [`CompilerOptions`].
pub(crate) trait Listed {
    fn words(&self) -> Vec<String>;
}

impl Listed for str {
    fn words(&self) -> Vec<String> {
        self.split_whitespace().map(String::from).collect()
    }
}

impl Listed for String {
    fn words(&self) -> Vec<String> {
        self.as_str().words()
    }
}

impl<S: AsRef<str>> Listed for [S] {
    fn words(&self) -> Vec<String> {
        self.iter().map(|word| word.as_ref().to_owned()).collect()
    }
}

impl<S: AsRef<str>, const N: usize> Listed for [S; N] {
    fn words(&self) -> Vec<String> {
        self.as_slice().words()
    }
}

impl<S: AsRef<str>> Listed for Vec<S> {
    fn words(&self) -> Vec<String> {
        self.as_slice().words()
    }
}

impl<T: Listed + ?Sized> Listed for &T {
    fn words(&self) -> Vec<String> {
        (**self).words()
    }
}

/// A source, its options, and the kernel that it is compiled for if it is for one.
type Key = (String, Vec<String>, Option<String>);

/// One device's compiled programs.
pub(crate) struct Programs<P> {
    all: Mutex<HashMap<Key, Arc<P>>>,
    in_use: Mutex<Vec<Arc<P>>>,
}

impl<P> Programs<P> {
    pub fn new() -> Self {
        Self { all: Mutex::default(), in_use: Mutex::default() }
    }

    /// Those that were asked for since the last [`Programs::forget_use`].
    pub fn in_use(&self) -> Vec<Arc<P>> {
        lock(&self.in_use).clone()
    }

    pub fn forget_use(&self) {
        lock(&self.in_use).clear();
    }

    pub fn get_or_compile(
        &self,
        source: &str,
        options: &impl CompilerOptions,
        kernel: Option<&str>,
        compile: impl FnOnce(&[String]) -> Result<Arc<P>>,
    ) -> Result<Arc<P>> {
        // OpenCL takes a length of zero to mean "up to the NUL", and would read past the string.
        if source.is_empty() {
            bail!(InvalidInput, "the kernel's source is empty: check where it is read from");
        }
        let key = (source.to_owned(), options.words(), kernel.map(String::from));
        if key.1.iter().chain([&key.0]).chain(&key.2).any(|text| text.contains('\0')) {
            bail!(InvalidInput, "the kernel's source, name or options hold a NUL character: remove it");
        }
        let mut programs = lock(&self.all);
        let program = programs.get(&key).cloned().map_or_else(|| compile(&key.1), Ok)?;
        programs.insert(key, program.clone());
        let mut in_use = lock(&self.in_use);
        if !in_use.iter().any(|used| Arc::ptr_eq(used, &program)) {
            in_use.push(program.clone());
        }
        Ok(program)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_is_no_c_string_never_reaches_a_compiler() {
        for (source, options, cause) in [("", "", "is empty"), ("a\0", "", "NUL"), ("a", "-D\0", "NUL")] {
            let refused = Programs::<()>::new().get_or_compile(source, &options, None, |_| panic!("it was compiled"));
            assert!(refused.unwrap_err().to_string().contains(cause));
        }
    }
}
