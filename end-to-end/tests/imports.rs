//! The modules in a folder of the published crates do not import each other in a circle.
//!
//! It follows paths that start with `super` or `crate`, outside comments and tests. An item that a module takes from
//! its parent is not followed to the sibling that defines it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Folders that have circles. Add none.
const EXEMPT: &[&str] = &["gpu-timing/device", "gpu-timing/device/cuda", "gpu-timing/device/opencl"];

type Module = Vec<String>;
/// For each module, the siblings that it, or a module inside it, imports.
type Imports = BTreeMap<Module, BTreeSet<Module>>;

/// The source of each module under `folder`, which is that of `parent`.
fn read(folder: &Path, parent: &Module, sources: &mut BTreeMap<Module, String>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module =
            if ["mod", "lib"].contains(&name) { parent.clone() } else { [parent, &[name.into()][..]].concat() };
        if ["tests", "bin"].contains(&name) {
            continue;
        } else if path.is_dir() {
            read(&path, &module, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(module, std::fs::read_to_string(&path).unwrap());
        }
    }
}

/// Consumes a path or a `use` tree that goes on from `base`, and adds each path in it.
fn follow(text: &mut &str, mut base: Module, paths: &mut Vec<Module>) {
    if let Some(inside) = text.trim_start().strip_prefix('{') {
        *text = inside;
        loop {
            follow(text, base.clone(), paths);
            let Some(end) = text.find([',', '}']) else { return };
            let is_last = text[end..].starts_with('}');
            *text = text[end + 1..].trim_start();
            if is_last {
                return;
            }
        }
    }
    let (word, rest) = text.trim_start().split_at(text.trim_start().find(|c| !is_in_word(c)).unwrap_or(0));
    match word {
        "crate" => base.truncate(1),
        "super" => drop(base.pop()),
        _ => base.push(word.into()),
    }
    *text = rest.strip_prefix("::").unwrap_or(rest);
    if rest.starts_with("::") { follow(text, base, paths) } else { paths.push(base) }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn imports(sources: &BTreeMap<Module, String>) -> Imports {
    let mut imports = Imports::new();
    for (module, source) in sources {
        let lines = source.lines().take_while(|line| *line != "mod tests {");
        let code: String = lines.flat_map(|line| [line.split("//").next().unwrap(), "\n"]).collect();
        // A macro's `$crate` paths are imports of the code that calls it.
        let (code, mut paths) = (code.replace("$crate", ""), Vec::new());
        let mut text = code.as_str();
        while let Some(start) = ["super::", "crate::"].iter().filter_map(|word| text.find(word)).min() {
            text = &text[start..];
            follow(&mut text, module.clone(), &mut paths);
        }
        for path in paths {
            let fork = module.iter().zip(&path).position(|(own, other)| own != other);
            if let Some(fork) = fork.filter(|&fork| sources.contains_key(&path[..=fork])) {
                imports.entry(module[..=fork].into()).or_default().insert(path[..=fork].into());
            }
        }
    }
    imports
}

/// For each folder that has circles, the modules that are in one.
fn circles(imports: &Imports) -> BTreeMap<String, Vec<&str>> {
    let mut circles = BTreeMap::<_, Vec<_>>::new();
    for (module, direct) in imports {
        let (mut reached, mut next) = (BTreeSet::new(), Vec::from_iter(direct));
        while let Some(other) = next.pop() {
            if reached.insert(other) {
                next.extend(imports.get(other).into_iter().flatten());
            }
        }
        if reached.contains(module) {
            let (name, folder) = module.split_last().unwrap();
            circles.entry(folder.join("/")).or_default().push(name.as_str());
        }
    }
    circles
}

#[test]
fn no_folder_has_an_import_circle() {
    let mut sources = BTreeMap::new();
    for package in ["gpu-timing", "gpu-timing-macros"] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(package).join("src");
        read(&folder, &vec![package.into()], &mut sources);
    }
    let imports = imports(&sources);
    for folder in ["gpu-timing/region/live/", "gpu-timing-macros/case/"] {
        assert!(imports.keys().any(|module| module.join("/").starts_with(folder)), "no import was found in {folder}");
    }
    let mut circles = circles(&imports);
    circles.retain(|folder, _| !EXEMPT.contains(&folder.as_str()));
    assert!(circles.is_empty(), "move what these modules share into one that imports none of them: {circles:#?}");
}

#[test]
fn a_circle_is_found_however_its_imports_are_written() {
    let sources = [
        ("top/a", "use super::{c::{X, Y as Z}, b};"),
        ("top/b", ""),
        ("top/b/inner", "fn f() { super::super::d::g() }"),
        ("top/c", "// super::a\n#[cfg(test)]\nmod tests {\n    use crate::a;\n}"),
        ("top/d", "use crate::a::Item;"),
    ];
    let sources = sources.map(|(path, source)| (path.split('/').map(String::from).collect(), source.into()));
    assert_eq!(circles(&imports(&sources.into())), [("top".into(), vec!["a", "b", "d"])].into());
}
