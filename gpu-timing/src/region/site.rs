//! The list of the regions in a program, which is made when it is linked.

/// The name of a region that is in the program.
pub struct Site(pub &'static str);

inventory::collect!(Site);
