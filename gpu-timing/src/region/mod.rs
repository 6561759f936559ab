//! Regions: their opening and closing, their pending timestamps, and their totals.

pub(crate) mod record;
