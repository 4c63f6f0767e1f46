//! The folder that nightly backups go to, and when.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::BackupError;
use crate::store::StoreError;
use crate::store::files::Staged;

const HOUR: i8 = 3;
const TIME: &str = "%Y-%m-%d-%H%M%S";
const ENDING: &str = ".tar.gz";

/// Where drives are mounted. With none there, such a folder is on the card.
const MOUNTS: [&str; 3] = ["/media", "/mnt", "/run/media"];

/// The first three o'clock in the night after `time`.
pub fn next_night(time: Timestamp, zone: &TimeZone) -> Timestamp {
    let today = zone.to_datetime(time).date();
    let nights = [Ok(today), today.tomorrow()].into_iter().flatten();
    let mut nights = nights.filter_map(|day| zone.to_timestamp(day.at(HOUR, 0, 0, 0)).ok());
    nights.find(|&night| night > time).unwrap_or(Timestamp::MAX)
}

/// Held open, so that a stick that is pulled out fails the backup instead of uncovering the card beneath it.
pub struct Destination {
    folder: File,
    /// Names hold the box's, so that two boxes can share a folder.
    prefix: String,
}

impl Destination {
    /// The folder is never made.
    pub fn open(path: &Path, home: &Path, host: &str) -> Result<Self, BackupError> {
        let absent = || BackupError::Absent(path.to_owned());
        let real = path.canonicalize().ok().filter(|real| real.is_dir()).ok_or_else(absent)?;
        let folder = File::open(&real).map_err(StoreError::at(path))?;
        let device = folder.metadata()?.dev();
        let is_on = |other: &Path| other.metadata().is_ok_and(|about| about.dev() == device);
        let is_bare =
            |mounts: &Path| real.starts_with(mounts) && (is_on(mounts) && !is_drive_itself(mounts) || is_on(home));
        if real.starts_with(home) {
            return Err(BackupError::InsideHome(path.to_owned()));
        } else if MOUNTS.map(Path::new).into_iter().any(is_bare) {
            return Err(absent());
        }
        Ok(Self { folder, prefix: format!("aibox-{host}-") })
    }

    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.folder.as_raw_fd()).into()
    }

    /// This box's files that end in `ending`, oldest first. Nothing else in the folder is ever touched.
    fn own(&self, ending: &str) -> io::Result<Vec<String>> {
        let is_own = |name: &String| {
            let time = name.strip_prefix(&self.prefix).and_then(|rest| rest.strip_suffix(ending));
            time.is_some_and(|time| jiff::civil::DateTime::strptime(TIME, time).is_ok())
        };
        let names = fs::read_dir(self.path(""))?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<String> = names.filter(is_own).collect();
        names.sort();
        Ok(names)
    }

    /// Adds the archive that `write` gives, and then keeps the newest `keep`. On a full drive the oldest make way
    /// first, but never the last one.
    pub fn add<T>(
        &self,
        now: Timestamp,
        zone: &TimeZone,
        keep: usize,
        write: impl Fn(&mut Staged) -> Result<T, BackupError>,
    ) -> Result<T, BackupError> {
        let name = format!("{}{}{ENDING}", self.prefix, zone.to_datetime(now).strftime(TIME));
        let remove = |name: &String| fs::remove_file(self.path(name));
        self.own(&format!("{ENDING}.new"))?.iter().try_for_each(remove)?;
        let mut older = self.own(ENDING)?;
        older.retain(|other| *other != name);
        let attempt = || {
            let mut file = Staged::create(&self.path(&name))?;
            let written = write(&mut file)?;
            Ok(file.commit().map(|()| written)?)
        };
        let written = loop {
            match attempt() {
                Err(BackupError::Write(error)) if error.kind() == io::ErrorKind::StorageFull && older.len() > 1 => {
                    remove(&older.remove(0))?
                }
                other => break other?,
            }
        };
        older.iter().rev().skip(keep.saturating_sub(1)).try_for_each(remove)?;
        Ok(self.folder.sync_all().map(|()| written)?)
    }
}

/// People mount a drive at /mnt itself.
fn is_drive_itself(mounts: &Path) -> bool {
    let device = |path: &str| fs::metadata(path).map(|about| about.dev()).ok();
    mounts == Path::new("/mnt") && device("/mnt") != device("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_night_comes_once_whatever_the_clocks_do() {
        let zone = TimeZone::get("Europe/Helsinki").unwrap();
        let mut time: Timestamp = "2027-01-01T12:00Z".parse().unwrap();
        for day in 2..=365 {
            time = next_night(time, &zone);
            assert_eq!(zone.to_datetime(time).day_of_year(), day);
        }
    }
}
