//! Prints what the compiler says about a source that compiles.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::sync::Mutex;

use base::lock;

/// A source is compiled again for each device, option and template argument, and would repeat its warnings each time.
pub(super) fn print_once(source: &str, log: &str) {
    static PRINTED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());
    let news = unseen(&mut lock(&PRINTED), source, log);
    if !news.is_empty() {
        // A closed stderr is no reason to fail.
        let _ = writeln!(std::io::stderr(), "NVRTC says:\n{news}");
    }
}

fn unseen(seen: &mut BTreeSet<u64>, source: &str, log: &str) -> String {
    let is_new = |paragraph: &&str| {
        let mut hasher = DefaultHasher::new();
        (source, paragraph).hash(&mut hasher);
        !paragraph.is_empty() && seen.insert(hasher.finish())
    };
    log.split("\n\n").map(|paragraph| paragraph.trim_matches('\n')).filter(is_new).collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_message_is_given_once_for_each_source() {
        let mut seen = BTreeSet::new();
        assert_eq!(unseen(&mut seen, "a", "warning\n\n8 registers\n"), "warning\n\n8 registers");
        assert_eq!(unseen(&mut seen, "a", "warning\n\n9 registers\n"), "9 registers");
        assert_eq!([unseen(&mut seen, "a", "warning"), unseen(&mut seen, "b", "warning")], ["", "warning"]);
    }
}
