//! Changes modes and times for a command in the reduced mode.
//!
//! Landlock does not guard them, so a command could otherwise open up any file that its user owns,
//! and refusing them would break git, tar and venv. Seccomp holds each such call; the broker opens
//! the file, checks where it really is, and makes the change itself. The command's own call never
//! runs, so there is no moment at which to swap its arguments.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, open, openat, readlink};
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::time::TimeSpec;

use super::seccomp::FCHMODAT2;
use super::sys;

pub struct Broker {
    listener: OwnedFd,
    writable: Vec<PathBuf>,
}

impl Broker {
    pub fn new(listener: OwnedFd, writable: Vec<PathBuf>) -> Self {
        Self { listener, writable }
    }

    pub fn listener(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }

    /// Answers one held call. If its caller has died meanwhile, there is nothing to do.
    pub fn serve(&self) {
        if let Ok(call) = sys::next_held_call(self.listener()) {
            let _ = sys::answer_held_call(self.listener(), call.id, self.perform(&call));
        }
    }

    fn perform(&self, call: &libc::seccomp_notif) -> nix::Result<()> {
        let caller = Caller(call.pid);
        let [first, second, third, fourth, ..] = call.data.args;
        match i64::from(call.data.nr) {
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => self.set_mode(caller.open(libc::AT_FDCWD as u64, first, 0)?, second),
            libc::SYS_fchmod => self.set_mode(caller.open(first, 0, 0)?, second),
            libc::SYS_fchmodat => self.set_mode(caller.open(first, second, 0)?, third),
            FCHMODAT2 => self.set_mode(caller.open(first, second, fourth)?, third),
            libc::SYS_utimensat => {
                let (file, [accessed, modified]) = (caller.open(first, second, fourth)?, caller.times(third)?);
                utimensat(AT_FDCWD, &self.admit(&file)?, &accessed, &modified, UtimensatFlags::FollowSymlink)
            }
            _ => Err(Errno::ENOSYS),
        }
    }

    fn set_mode(&self, file: OwnedFd, mode: u64) -> nix::Result<()> {
        fchmodat(AT_FDCWD, &self.admit(&file)?, Mode::from_bits_truncate(mode as _), FchmodatFlags::FollowSymlink)
    }

    /// A path to exactly this open file, if the command may write it.
    fn admit(&self, file: &OwnedFd) -> nix::Result<PathBuf> {
        let handle = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
        let place = PathBuf::from(readlink(&handle)?);
        if self.writable.iter().any(|folder| place.starts_with(folder)) { Ok(handle) } else { Err(Errno::EPERM) }
    }
}

/// The thread whose call is held.
struct Caller(u32);

impl Caller {
    /// The file that an `*at` call's folder, path and flags name.
    fn open(&self, folder: u64, path: u64, flags: u64) -> nix::Result<OwnedFd> {
        let own = PathBuf::from(format!("/proc/{}", self.0));
        let how = OFlag::O_PATH | OFlag::O_CLOEXEC;
        let start = match folder as i32 {
            libc::AT_FDCWD => open(&own.join("cwd"), how, Mode::empty())?,
            number => open(&own.join(format!("fd/{number}")), how, Mode::empty()).map_err(|_| Errno::EBADF)?,
        };
        let mut bytes = [0; libc::PATH_MAX as usize];
        if path != 0 {
            self.read(path, &mut bytes)?;
        }
        let path = CStr::from_bytes_until_nul(&bytes).map_err(|_| Errno::ENAMETOOLONG)?;
        let path = Path::new(OsStr::from_bytes(path.to_bytes()));
        if path.as_os_str().is_empty() {
            return Ok(start);
        }
        // The C library reaches open files this way, and to us `self` is the broker.
        let path = path.strip_prefix("/proc/self").map_or_else(|_| path.to_owned(), |rest| own.join(rest));
        let follows = flags as i32 & libc::AT_SYMLINK_NOFOLLOW == 0;
        openat(start, &path, if follows { how } else { how | OFlag::O_NOFOLLOW }, Mode::empty())
    }

    fn times(&self, address: u64) -> nix::Result<[TimeSpec; 2]> {
        if address == 0 {
            return Ok([TimeSpec::UTIME_NOW; 2]);
        }
        let mut bytes = [0; 32];
        self.read(address, &mut bytes)?;
        let field = |index: usize| i64::from_ne_bytes(bytes.as_chunks().0[index]);
        Ok([TimeSpec::new(field(0), field(1)), TimeSpec::new(field(2), field(3))])
    }

    /// Fills `into` as far as the caller's memory goes.
    fn read(&self, address: u64, into: &mut [u8]) -> nix::Result<()> {
        let memory = File::open(format!("/proc/{}/mem", self.0)).map_err(|_| Errno::EPERM)?;
        memory.read_at(into, address).map(drop).map_err(|_| Errno::EFAULT)
    }
}
