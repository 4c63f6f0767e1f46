//! `sign-in.json`: the password, the signed-in devices and the unused pairing codes, each only as a hash.
//!
//! It is a file of its own so that the page can be opened, and say so, when the database cannot.

use std::num::NonZeroU32;
use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::pbkdf2::{self, PBKDF2_HMAC_SHA256};
use serde::{Deserialize, Serialize};

use crate::secret::random_hex;
use crate::store::{StoreError, files};

const ROUNDS: NonZeroU32 = NonZeroU32::new(600_000).unwrap();

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Register {
    pub password: Option<Password>,
    pub devices: Vec<Device>,
    pub codes: Vec<Code>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Password {
    rounds: NonZeroU32,
    salt: String,
    pbkdf2_sha256: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub id: String,
    pub cookie_sha256: String,
    pub browser: String,
    pub address: String,
    pub since: i64,
    /// Of the token that it came with, if it did. It is signed out when the token changes.
    pub token_sha256: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Code {
    pub sha256: String,
    pub made: i64,
}

pub fn sha256(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

/// Both methods take a second or so on a Pi.
impl Password {
    pub fn new(password: &str) -> Self {
        let (salt, mut hash) = (random_hex::<16>(), [0; 32]);
        pbkdf2::derive(PBKDF2_HMAC_SHA256, ROUNDS, salt.as_bytes(), password.as_bytes(), &mut hash);
        Self { rounds: ROUNDS, salt, pbkdf2_sha256: hex::encode(hash) }
    }

    pub fn matches(&self, offered: &str) -> bool {
        hex::decode(&self.pbkdf2_sha256).is_ok_and(|hash| {
            pbkdf2::verify(PBKDF2_HMAC_SHA256, self.rounds, self.salt.as_bytes(), offered.as_bytes(), &hash).is_ok()
        })
    }
}

/// Both methods block on the disk.
impl Register {
    /// A damaged file is an error, never an unclaimed box.
    pub fn load(path: &Path) -> Result<Self, StoreError> {
        let bytes = files::read_if_present(path).map_err(StoreError::at(path))?;
        bytes.map_or(Ok(Self::default()), |bytes| serde_json::from_slice(&bytes).map_err(StoreError::at(path)))
    }

    pub fn save(&self, path: &Path) -> Result<(), StoreError> {
        files::replace(path, serde_json::json!(self).to_string().as_bytes()).map_err(StoreError::at(path))
    }
}
