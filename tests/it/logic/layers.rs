//! The folders of `src` are layers, in the order of the table in docs/development.md.

use std::collections::BTreeMap;
use std::path::Path;

use crate::support::*;

#[test]
fn imports_point_down_the_layers() {
    let guide = std::fs::read_to_string(source("docs/development.md")).unwrap();
    let table = guide.split("| In `src` |").nth(1).unwrap().split("\n\n").next().unwrap();
    let names = table.lines().skip(2).flat_map(|row| row.split('|').nth(1).unwrap().split(','));
    let layers = Vec::from_iter(names.map(|name| name.trim_matches([' ', '`', '/']).trim_end_matches(".rs")));
    let import = regex::Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap();
    for (path, text) in
        tree(&source("src")).iter().filter(|(path, _)| path.extension().is_some_and(|end| end == "rs"))
    {
        let own = path
            .strip_prefix(source("src"))
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        let at = layers
            .iter()
            .position(|layer| *layer == own)
            .unwrap_or_else(|| panic!("the guide lacks `{own}`"));
        for found in import.captures_iter(text) {
            let mut used = found[1].split([',', '{', '}', ' ']);
            assert_eq!(used.find(|name| layers[..at].contains(name)), None, "{path:?} imports from above");
        }
    }
}

/// A folder's `mod.rs` may both use its files and give them types. Its re-exports count as the files that they name.
#[test]
fn the_files_of_a_folder_import_each_other_in_no_circle() {
    let word = regex::Regex::new(r"\w+").unwrap();
    let export = regex::Regex::new(r"pub use (\w+)::([^;]*);").unwrap();
    let sources = BTreeMap::from_iter(tree(&source("src")));
    for (index, text) in sources.iter().filter(|(path, _)| path.ends_with("mod.rs")) {
        let folder = index.parent().unwrap();
        let module = folder.strip_prefix(source("src")).unwrap().to_str().unwrap().replace('/', "::");
        let mut homes = BTreeMap::new();
        for found in export.captures_iter(text) {
            homes.extend(
                word.find_iter(&found[2]).map(|name| (name.as_str().to_owned(), found[1].to_owned())),
            );
        }
        let mut imports: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (path, text) in sources.iter().filter(|(path, _)| path.starts_with(folder) && *path != index) {
            // A folder inside this one counts as one file.
            let inside = path.strip_prefix(folder).unwrap();
            let own = Path::new(inside.iter().next().unwrap()).file_stem().unwrap().to_str().unwrap();
            let up = "super::".repeat(inside.iter().count() - usize::from(path.ends_with("mod.rs")));
            let import =
                regex::Regex::new(&format!(r"(?:[^:]{up}|crate::{module}::)(\w+|\{{[^}}]*\}})")).unwrap();
            for found in import.captures_iter(text.split("\nmod tests {").next().unwrap()) {
                let names = word.find_iter(&found[1]).map(|name| name.as_str());
                let files = names.map(|name| homes.get(name).map_or(name, String::as_str));
                imports.entry(own).or_default().extend(files.filter(|file| *file != own).map(String::from));
            }
        }
        // What is left when no more files can be peeled off lies on a circle, or leads to one.
        while let Some((&leaf, _)) =
            imports.iter().find(|(_, used)| !used.iter().any(|file| imports.contains_key(file.as_str())))
        {
            imports.remove(leaf);
        }
        assert!(imports.is_empty(), "a circle in `{module}`: {:?}", imports.keys());
    }
}
