//! Stable 64-bit names for things whose text is not kept, or not worth an index.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Hexadecimal in JSON, where many readers would round a 64-bit number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Key(pub i64);

impl Key {
    pub fn of<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Self {
        let digest = parts.into_iter().fold(Sha256::new(), |sha, part| sha.chain_update(part).chain_update([0]));
        Self(digest.finalize().iter().take(8).fold(0, |key, &byte| key << 8 | i64::from(byte)))
    }

    /// The same name in another namespace.
    pub fn within(self, space: &str) -> Self {
        Self::of([space.as_bytes(), &self.0.to_le_bytes()])
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.to_string()
    }
}

impl TryFrom<String> for Key {
    type Error = std::num::ParseIntError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        Ok(Self(u64::from_str_radix(&hex, 16)? as i64))
    }
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// FNV-1a, for lines and n-grams: there are many, and a collision costs little.
pub fn quick_hash(bytes: impl IntoIterator<Item = u8>) -> u32 {
    bytes.into_iter().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
