//! Names near one that was mistyped.

const MOST: usize = 5;

/// `did you mean ...?` with the nearest of `names`, or the first few if none is near.
pub fn nearest<S: AsRef<str>>(typed: &str, names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    nearest_of(typed, &mut || Some(names.next()?.as_ref().to_owned()))
}

/// Not generic, so that it is compiled once and not for each caller.
fn nearest_of(typed: &str, next_name: &mut dyn FnMut() -> Option<String>) -> String {
    let mut scored: Vec<(f64, String)> = Vec::new();
    while let Some(name) = next_name() {
        if scored.iter().all(|(_, known)| *known != name) {
            scored.push((strsim::jaro_winkler(&typed.to_lowercase(), &name.to_lowercase()), name));
        }
    }
    tiny_sort::stable::sort_by(&mut scored, |a, b| b.0.total_cmp(&a.0));
    let near = scored.iter().take_while(|(score, _)| *score > 0.8).count();
    let list = |count: usize| {
        scored.iter().take(count.min(MOST)).map(|(_, name)| format!("`{name}`")).collect::<Vec<_>>().join(", ")
    };
    match (near, scored.len()) {
        (_, 0) => "there are none".into(),
        (0, ..=MOST) => format!("choose from {}", list(MOST)),
        (0, _) => format!("the nearest are {}", list(MOST)),
        _ => format!("did you mean {}?", list(near)),
    }
}
