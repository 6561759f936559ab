//! Ordered collections that are quick to compile.
//!
//! std's sorts and B-trees are thousands of lines each, and are optimised again for every element type and comparison
//! in every user's build. Collecting into a B-tree compiles a sort too, once for each iterator. So outside hot paths
//! the crate sorts with `tiny_sort`, keeps small ordered maps in a `LiteMap`, and collects with these functions.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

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

/// Numbers distinct keys from 0, in the order in which they come.
pub struct Numbered<K> {
    pub keys: Vec<K>,
    /// The numbers of the keys with each hash. As its type has no `K`, the table is compiled once.
    by_hash: HashMap<u64, Vec<usize>>,
}

impl<K> Default for Numbered<K> {
    fn default() -> Self {
        Self { keys: Vec::new(), by_hash: HashMap::new() }
    }
}

impl<K: Hash + Eq> Numbered<K> {
    pub fn find(&self, key: &K) -> Option<usize> {
        let alike = self.by_hash.get(&self.by_hash.hasher().hash_one(key))?;
        alike.iter().copied().find(|&number| self.keys[number] == *key)
    }

    /// A new key gets the next number.
    pub fn number(&mut self, key: K) -> usize {
        self.find(&key).unwrap_or_else(|| {
            self.by_hash.entry(self.by_hash.hasher().hash_one(&key)).or_default().push(self.keys.len());
            self.keys.push(key);
            self.keys.len() - 1
        })
    }

    /// The item of `list` that has the key's number. `new` makes it for a new key.
    pub fn item<'l, T>(&mut self, key: K, list: &'l mut Vec<T>, new: impl FnOnce() -> T) -> &'l mut T {
        let number = self.number(key);
        if number == list.len() { list.push_mut(new()) } else { &mut list[number] }
    }
}
