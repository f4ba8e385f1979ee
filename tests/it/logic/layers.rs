//! The folders of `src` are layers, in the order of the table in docs/development.md.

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
