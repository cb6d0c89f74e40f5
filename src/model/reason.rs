//! The name of the heuristic that decided something.

use serde::Serialize;

/// What `explain` prints. It cannot be compared, so nothing can depend on its words.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Reason(pub &'static str);
