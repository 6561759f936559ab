//! Uses the library in this process.

mod breakdown;
mod engine;
mod futures;
mod regions;
