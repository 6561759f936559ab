//! Joins the files of one job that ran as many processes: a sweep's shards, or an application's ranks.

mod ranks;
mod shards;
mod update;

use litemap::LiteMap;

pub use ranks::{RankedRegion, Ranks};
pub use update::update;
#[cfg(feature = "command")]
pub use {ranks::ranks, shards::shards};

/// What a file holds, with the file's name as the user gave it.
pub type Named<T> = (String, T);

#[derive(Debug)]
pub struct Merged<T> {
    pub whole: T,
    pub remarks: Remarks,
}

/// Each is a sentence.
#[derive(Debug, Default)]
pub struct Remarks {
    /// Parts that are missing, unfinished or repeated.
    pub faults: Vec<String>,
    /// Ways in which the parts differ.
    pub differences: Vec<String>,
}

impl Remarks {
    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.faults.iter().chain(&self.differences)
    }

    /// Keeps the first part with each number, and names the repeats, and the gaps within `bounds`.
    fn roll_call<T>(
        &mut self,
        noun: &str,
        parts: impl IntoIterator<Item = (u64, Named<T>)>,
        bounds: [u64; 2],
    ) -> LiteMap<u64, Named<T>> {
        let mut kept = LiteMap::<u64, Named<T>>::new();
        for (number, part) in parts {
            match kept.get(&number) {
                Some((name, _)) => {
                    self.faults.push(format!("{noun} {number} is repeated: {name} is used, and {} is not.", part.0));
                }
                None => drop(kept.insert(number, part)),
            }
        }
        let present: Vec<_> = kept.keys().copied().collect();
        self.faults.extend(name_gaps(noun, &present, bounds).map(|gaps| gaps + "."));
        kept
    }
}

/// `Rank 3 is missing` or `Ranks 1, 4 to 7 are missing`, for the numbers from `first` to `last` that are not in
/// `present`, which is sorted.
pub(super) fn name_gaps(noun: &str, present: &[u64], [first, last]: [u64; 2]) -> Option<String> {
    let starts = [first].into_iter().chain(present.iter().map(|number| number.saturating_add(1)));
    let ends = present.iter().copied().chain([last.saturating_add(1)]);
    let gaps: Vec<_> = starts.zip(ends).filter(|(start, end)| start < end).collect();
    let names = gaps.iter().map(|&(start, end)| match end - start {
        1 => start.to_string(),
        2 => format!("{start}, {}", end - 1),
        _ => format!("{start} to {}", end - 1),
    });
    let names = names.collect::<Vec<_>>().join(", ");
    match gaps.iter().map(|(start, end)| end - start).sum::<u64>() {
        0 => None,
        1 => Some(format!("{noun} {names} is missing")),
        _ => Some(format!("{noun}s {names} are missing")),
    }
}

#[cfg(test)]
mod tests;
