//! One short program for each topic is in `src/bin`.

pub mod md;
