//! Ordered collections that are quick to compile.
//!
//! std's sorts and B-trees are thousands of lines each, and are optimised again for every element type and comparison
//! in every user's build. Collecting into a B-tree compiles a sort too, once for each iterator. So outside hot paths
//! the crate sorts with `tiny_sort`, keeps small ordered maps in a `LiteMap`, and collects with these functions.

use std::collections::BTreeMap;

/// In ascending order, and each once.
pub fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut list = Vec::new();
    for item in items {
        list.push(item);
    }
    tiny_sort::stable::sort(&mut list);
    list.dedup();
    list
}

/// Of equal keys, the last one's value is kept.
pub fn map<K: Ord, V>(entries: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, V> {
    let mut map = BTreeMap::new();
    for (key, value) in entries {
        map.insert(key, value);
    }
    map
}
