//! The numbers of stored records. Each kind has its own type, so that one cannot be given for another.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::support::clock::Time;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub i64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id!(
    /// A record's number: the 12 of `#12` in advice.
    EpisodeId
);
id!(ProjectId);
id!(CheckoutId);
id!(AdviceId);
id!(AuditId);
id!(
    /// A step's time, in [`StepId::TICKS`], so that no index is needed to sort or prune by age.
    StepId
);

impl EpisodeId {
    pub(crate) const UNSAVED: Self = Self(0);
}

impl ProjectId {
    /// For a project that the store has never seen. No record has it.
    pub const UNKNOWN: Self = Self(0);
}

impl StepId {
    /// How many there are to a millisecond.
    pub const TICKS: i64 = 1024;
    pub const FIRST: Self = Self(0);
    pub const LAST: Self = Self(i64::MAX);

    pub fn at(time: Time) -> Self {
        Self(time.0.saturating_mul(Self::TICKS))
    }

    pub fn time(self) -> Time {
        Time(self.0 / Self::TICKS)
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}
