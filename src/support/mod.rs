//! What any part may need, and which knows nothing of failures or fixes.

pub mod clock;
pub mod home;
pub mod key;
pub mod paths;
pub mod project;
pub mod settings;
pub mod settings_file;
pub mod terms;
pub mod text;

/// Appends what is missing, and keeps the last `limit`.
pub fn add_new<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T], limit: usize) {
    for item in more {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
    list.drain(..list.len().saturating_sub(limit));
}
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
