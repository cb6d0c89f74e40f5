//! Tests of what the library keeps private. `src/lib.rs` takes this folder in as a module.

mod layout;
mod properties;
mod rules;
mod secrets;
#[cfg(feature = "semantic")]
mod semantic;
mod store;

use std::sync::LazyLock;

use crate::rules::Rules;

static BUILT_IN: LazyLock<Rules> = LazyLock::new(Rules::default);
