//! What is decided about one candidate.

use crate::model::Reason;

#[derive(Clone, Copy, Debug)]
pub enum Verdict {
    /// It is about something else altogether.
    Unrelated,
    Rejected(Reason),
    Match(Strength, Reason),
}

/// Above 0, and 1 for the very same.
pub type Strength = f32;

impl Verdict {
    pub fn strength(self) -> Strength {
        if let Self::Match(strength, _) = self { strength } else { 0.0 }
    }

    pub fn reason(self) -> Reason {
        match self {
            Self::Unrelated => Reason("another failure"),
            Self::Rejected(reason) | Self::Match(_, reason) => reason,
        }
    }

    /// Higher for a better one. A rejection says more than no relation does.
    pub fn rank(self) -> f32 {
        if matches!(self, Self::Unrelated) { -1.0 } else { self.strength() }
    }

    /// Turns a match down if `objects`.
    pub fn unless(self, objects: impl FnOnce() -> bool, reason: Reason) -> Self {
        if matches!(self, Self::Match(..)) && objects() { Self::Rejected(reason) } else { self }
    }
}
