//! A copy of the last `config.json` that the daemon ran with, for when the file is broken.

use std::io;
use std::path::Path;

use super::Config;
use crate::store::files;
use crate::text;

fn read(path: &Path) -> io::Result<Option<String>> {
    Ok(files::read_if_present(path)?.map(|bytes| text::decode(&bytes)))
}

impl Config {
    pub const LAST_GOOD: &str = "config.good";

    /// Copies `config.json` if it is valid and has changed. A proxy's password is written nowhere.
    pub fn note_good(home: &Path) -> io::Result<()> {
        let (text, copy) = (read(&home.join("config.json"))?.unwrap_or_default(), home.join(Self::LAST_GOOD));
        let is_fit = |config: Self| config.proxy.socks5.is_none_or(|socks| socks.password.is_none());
        if read(&copy)?.as_ref() != Some(&text) && Self::parse(&text).is_ok_and(is_fit) {
            files::replace(&copy, text.as_bytes())?;
        }
        Ok(())
    }

    /// The text of `config.json` or, if that is broken, of the copy.
    pub fn last_usable(home: &Path) -> io::Result<String> {
        let text = read(&home.join("config.json"))?.unwrap_or_default();
        match Self::parse(&text) {
            Ok(_) => Ok(text),
            Err(error) => read(&home.join(Self::LAST_GOOD))?.ok_or_else(|| io::Error::other(error)),
        }
    }
}
