//! A failure that is known and expected of one driver.

/// What `known_deviation!` submits.
#[derive(Debug)]
pub struct Deviation {
    pub test: &'static str,
    pub driver: &'static str,
    pub fails_with: &'static str,
    pub reason: &'static str,
    pub file: &'static str,
    pub line: u32,
}

inventory::collect!(Deviation);
