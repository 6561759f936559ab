//! The published crates' modules import each other in no circle, and only a backend's folder knows that backend.
//!
//! The search for circles follows paths that start with `super` or `crate`, outside comments and tests. An item that a module takes from
//! its parent is not followed to the sibling that defines it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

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

/// Without comments and tests.
fn code(source: &str) -> String {
    let lines = source.lines().take_while(|line| *line != "mod tests {");
    lines.flat_map(|line| [line.split("//").next().unwrap(), "\n"]).collect()
}

/// Every module of the published crates, each of which is named after its folder.
fn published() -> BTreeMap<Module, String> {
    let (root, mut sources) = (Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), BTreeMap::new());
    let parts = root.join("gpu-timing/crates").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for package in parts.chain([root.join("gpu-timing"), root.join("gpu-timing-macros")]) {
        read(&package.join("src"), &vec![package.file_name().unwrap().to_str().unwrap().into()], &mut sources);
    }
    sources
}

fn imports(sources: &BTreeMap<Module, String>) -> Imports {
    let mut imports = Imports::new();
    for (module, source) in sources {
        // A macro's `$crate` paths are imports of the code that calls it.
        let (code, mut paths) = (code(source).replace("$crate", ""), Vec::new());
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
    let imports = imports(&published());
    for folder in ["regions/live/", "device/cuda/", "gpu-timing-macros/case/"] {
        assert!(imports.keys().any(|module| module.join("/").starts_with(folder)), "no import was found in {folder}");
    }
    let circles = circles(&imports);
    assert!(circles.is_empty(), "move what these modules share into one that imports none of them: {circles:#?}");
}

/// The words by which code could tell one backend from another. In a message, a backend's name is only text.
fn backends_named(source: &str) -> Vec<&'static str> {
    let code = code(source);
    let outside_text: String = code.replace("\\\"", "").replace("'\"'", "").split('"').step_by(2).collect();
    let words: BTreeSet<_> = outside_text.split(|c| !is_in_word(c)).collect();
    let in_code = ["cuda", "cudarc", "Cuda", "opencl", "opencl3", "OpenCl", "wgpu", "wgpu30", "wgpu31", "Wgpu"];
    let tests = [r#"= "cuda""#, r#"= "opencl""#, r#"= "wgpu"#, r#"== "host""#, r#"!= "host""#];
    in_code
        .into_iter()
        .filter(|word| words.contains(word))
        .chain(tests.into_iter().filter(|it| code.contains(it)))
        .collect()
}

#[test]
fn only_a_backends_folder_the_table_and_the_re_exports_name_it() {
    let (sources, mut naming) = (published(), Vec::new());
    for (module, source) in &sources {
        if !backends_named(source).is_empty() {
            naming.push(module[..module.len().min(2)].join("/"));
        }
    }
    naming.dedup();
    let device = ["device", "device/backends", "device/cuda", "device/opencl", "device/wgpu"];
    // Each has users' names for one backend, and no logic that the others share.
    let doors = ["gpu-timing", "gpu-timing/embed", "gpu-timing/opencl", "gpu-timing/wgpu"];
    assert_eq!(naming, [&device[..], &doors].concat());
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
