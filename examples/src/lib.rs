//! One short program for each topic is in `src/bin`.
