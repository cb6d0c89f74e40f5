//! The layout that docs/architecture.md describes is the one that the code has.

use std::fs;
use std::path::Path;

use regex_lite::Regex;

#[test]
fn each_folder_uses_only_those_listed_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let rows = Regex::new(r"(?m)^\| `(\w+)/` \|").unwrap();
    let order: Vec<&str> = rows.captures_iter(&page).map(|row| row.get(1).unwrap().as_str()).collect();
    let (used, mut wrong) = (Regex::new(r"crate::(\w*)").unwrap(), Vec::new());
    for file in walkdir::WalkDir::new(root.join("src")).min_depth(2).into_iter().map(|entry| entry.unwrap().into_path())
    {
        let folder = file.strip_prefix(root.join("src")).unwrap().iter().next().unwrap();
        let place = order.iter().position(|name| *name == folder).unwrap_or_else(|| panic!("{folder:?} is not listed"));
        for other in used.captures_iter(&fs::read_to_string(&file).unwrap_or_default()) {
            if !order[place..].contains(&&other[1]) {
                wrong.push(format!("{} uses {}", file.display(), &other[0]));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
