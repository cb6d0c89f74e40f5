//! The files in `rules/` that are plain lists, to which packs cannot add. `build.rs` makes a static of each, named as
//! the file is and with a field for each key, so that a hook has nothing to parse.

include!(concat!(env!("OUT_DIR"), "/lists.rs"));

/// A list written as one text.
pub struct Words(&'static str);

impl Words {
    pub fn iter(&self) -> impl Iterator<Item = &'static str> {
        self.0.split_ascii_whitespace()
    }

    pub fn has(&self, word: &str) -> bool {
        // Most words are in no list, and the first test finds that out several times sooner.
        self.0.contains(word) && self.iter().any(|known| known == word)
    }
}
