//! The rows of a profile, and the limits that keep them few.

use rustc_hash::FxHashMap;

const MAX_DEPTH: usize = 64;
pub(super) const MAX_LABELS: usize = 256;
/// Past this many rows, new labels fold, which leaves room for new regions.
pub(super) const MAX_ROWS_FOR_LABELS: usize = 2048;
pub(super) const MAX_ROWS: usize = 4096;

pub(super) const FOLDED_LABEL: &str = "(other labels)";
const OVERFLOW: Key = Key { parent: None, name: "(past the row limit)", device: 0 };

/// A row's position in the tree. A parent's is lower than its children's.
pub(super) type RowId = usize;

/// What the rows of one region have in common, whatever their labels.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub parent: Option<RowId>,
    pub name: &'static str,
    pub device: usize,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Row {
    pub id: RowId,
    /// Why the row's calls are only counted.
    pub refusal: Option<&'static str>,
}

/// The rows of one [`Key`].
#[derive(Debug, Clone, Default)]
pub(super) struct Family {
    plain: Option<Row>,
    labelled: FxHashMap<Box<str>, Row>,
    /// Once there is such a row, the family gets no more labels.
    folded: Option<Row>,
}

impl Family {
    #[inline]
    pub fn get(&self, label: Option<&str>) -> Option<Row> {
        match label {
            None => self.plain,
            Some(label) => self.labelled.get(label).copied().or(self.folded),
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Node {
    pub key: Key,
    pub label: Option<Box<str>>,
    pub is_folded: bool,
    /// Whether it is the profile's own row, for work that is in no region.
    pub is_own: bool,
    depth: usize,
}

pub(super) fn title(name: &str, label: Option<&str>) -> String {
    label.map_or_else(|| name.to_owned(), |label| format!("{name}[{label}]"))
}

impl Node {
    pub fn title(&self) -> String {
        title(self.key.name, self.label.as_deref())
    }

    fn answers_to(&self, name: &str) -> bool {
        let Some(rest) = name.strip_prefix(self.key.name) else { return false };
        let label = rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        rest.is_empty() || (label.is_some() && label == self.label.as_deref())
    }
}

#[derive(Default)]
pub(super) struct Tree {
    pub nodes: Vec<Node>,
    families: FxHashMap<Key, Family>,
}

impl Tree {
    /// The family of `key`, after making sure that it has a row for `label`.
    pub fn family(&mut self, key: Key, label: Option<&str>) -> &Family {
        let mut family = self.families.remove(&key).unwrap_or_default();
        if family.get(label).is_none() {
            match label {
                None => family.plain = Some(self.add(key, None, false)),
                Some(label) if family.labelled.len() < MAX_LABELS && self.nodes.len() < MAX_ROWS_FOR_LABELS => {
                    family.labelled.insert(label.into(), self.add(key, Some(label), false));
                }
                Some(_) => family.folded = Some(self.add(key, Some(FOLDED_LABEL), true)),
            }
        }
        self.families.entry(key).or_insert(family)
    }

    /// Adds a row for work that is in no region. There are few, so no limit applies.
    pub fn own_row(&mut self, key: Key) -> RowId {
        if self.nodes.len() == MAX_ROWS {
            self.overflow_row(OVERFLOW);
        }
        let id = self.push(key, None, false);
        self.nodes[id].is_own = true;
        id
    }

    fn add(&mut self, key: Key, label: Option<&str>, is_folded: bool) -> Row {
        if self.nodes.len() >= MAX_ROWS {
            // These rows are as few as the names.
            let parent = Some(self.overflow_row(OVERFLOW).id);
            return self.overflow_row(Key { parent, ..key });
        }
        let id = self.push(key, label, is_folded);
        Row { id, refusal: (self.nodes[id].depth > MAX_DEPTH).then_some("regions were nested more than 64 deep") }
    }

    fn overflow_row(&mut self, key: Key) -> Row {
        let known = self.nodes[MAX_ROWS..].iter().position(|node| node.key == key);
        let id = known.map_or_else(|| self.push(key, None, false), |index| MAX_ROWS + index);
        Row { id, refusal: Some("the profile had reached its limit of 4096 rows") }
    }

    fn push(&mut self, key: Key, label: Option<&str>, is_folded: bool) -> RowId {
        let depth = key.parent.map_or(0, |parent| self.nodes[parent].depth) + 1;
        self.nodes.push(Node { key, label: label.map(Into::into), is_folded, is_own: false, depth });
        self.nodes.len() - 1
    }

    /// The rows called `name` or `name[label]`, each with its device.
    pub fn named(&self, name: &str) -> Vec<(RowId, usize)> {
        let rows = self.nodes.iter().enumerate();
        rows.filter(|(_, node)| node.answers_to(name)).map(|(id, node)| (id, node.key.device)).collect()
    }
}
