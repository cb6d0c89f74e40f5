//! The types that the other parts pass to each other.

mod change;
mod command_change;
mod diagnostic;
mod episode;
mod event;
mod fingerprint;
mod fix;
mod ids;
mod reason;
mod slip;
mod step;
mod thread;
mod trigger;

pub use change::*;
pub use command_change::*;
pub use diagnostic::*;
pub use episode::*;
pub use event::*;
pub use fingerprint::*;
pub use fix::*;
pub use ids::*;
pub use reason::Reason;
pub use slip::*;
pub use step::*;
pub use thread::*;
pub use trigger::*;
