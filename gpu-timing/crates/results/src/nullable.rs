//! nvbench writes `null` for an empty list.

use serde::{Deserialize, Deserializer};

pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}
