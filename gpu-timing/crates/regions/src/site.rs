//! The list of the regions in a program, which is made when it is linked.

/// The name of a region that is in the program. It is empty for one that is named at run time.
pub struct Site(pub &'static str);

inventory::collect!(Site);
