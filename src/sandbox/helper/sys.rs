//! The system calls that no library wraps. All of aibox's `unsafe` is here.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use libc::{c_long, c_uint};
use nix::errno::Errno;
use nix::sched::CloneFlags;
use nix::sys::socket::{self, ControlMessage, ControlMessageOwned, MsgFlags};
use nix::unistd::Pid;

const EMPTY: &CStr = c"";

/// Takes ownership of the descriptor that a system call has just returned.
fn owned(result: c_long) -> io::Result<OwnedFd> {
    let descriptor = Errno::result(result)? as RawFd;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

fn done(result: impl Into<c_long>) -> io::Result<()> {
    Ok(Errno::result(result.into()).map(drop)?)
}

/// Closes every inherited descriptor but the standard three and `socket`, which it returns.
/// It must be the first thing that the process does.
pub fn keep_only(socket: RawFd) -> io::Result<UnixStream> {
    const KEPT: RawFd = 3;
    // SAFETY: no value in this process owns a descriptor yet, so none is closed under its owner.
    unsafe {
        done(libc::dup2(socket, KEPT).min(0))?;
        done(libc::fcntl(KEPT, libc::F_SETFD, libc::FD_CLOEXEC))?;
        done(libc::syscall(libc::SYS_close_range, KEPT + 1, c_uint::MAX, 0))?;
    }
    owned(KEPT.into()).map(UnixStream::from)
}

/// Forks into new `namespaces` and, from its first instruction, into `cgroup`. The child gets `None`.
pub fn fork(namespaces: CloneFlags, cgroup: Option<BorrowedFd>) -> io::Result<Option<Pid>> {
    const CLONE_INTO_CGROUP: u64 = 1 << 33;
    let (flags, signal) = (namespaces.bits() as u64, libc::SIGCHLD as u64);
    // SAFETY: the helper has one thread, so the child's copy of memory holds no taken lock, and with
    // no stack given it goes on as after fork. `arguments` has the layout of `struct clone_args`.
    let pid = unsafe {
        match cgroup {
            None => libc::syscall(libc::SYS_clone, flags | signal, 0usize, 0usize, 0usize, 0usize),
            Some(cgroup) => {
                let arguments = [flags | CLONE_INTO_CGROUP, 0, 0, 0, signal, 0, 0, 0, 0, 0, cgroup.as_raw_fd() as u64];
                libc::syscall(libc::SYS_clone3, arguments.as_ptr(), size_of_val(&arguments))
            }
        }
    };
    Ok((Errno::result(pid)? != 0).then(|| Pid::from_raw(pid as i32)))
}

/// Ends a forked process without running its parent's exit handlers.
pub fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// A detached copy of the mounts at `place`.
pub fn copy_tree(place: BorrowedFd) -> io::Result<OwnedFd> {
    const OPEN_TREE_CLONE: i32 = 1;
    let flags = OPEN_TREE_CLONE | libc::O_CLOEXEC | libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    // SAFETY: the path is a C string that outlives the call.
    owned(unsafe { libc::syscall(libc::SYS_open_tree, place.as_raw_fd(), EMPTY.as_ptr(), flags) })
}

pub const READ_ONLY: u64 = 0x1;
pub const NO_SETUID: u64 = 0x2;
pub const NO_DEVICES: u64 = 0x4;

/// Restricts the mount at `tree`, with those below it if `deep`, and cuts it off from its peers so
/// that nothing mounted on it shows on the host. Owners are translated through `owners`.
pub fn restrict_mount(tree: BorrowedFd, attributes: u64, deep: bool, owners: Option<BorrowedFd>) -> io::Result<()> {
    const ID_MAPPED: u64 = 0x10_0000;
    let (mapped, namespace) = owners.map_or((0, 0), |owners| (ID_MAPPED, owners.as_raw_fd() as u64));
    let change: [u64; 4] = [attributes | mapped, 0, libc::MS_PRIVATE, namespace];
    let flags = libc::AT_EMPTY_PATH | if deep { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: `change` has the layout of `struct mount_attr`; it and the path outlive the call.
    done(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            tree.as_raw_fd(),
            EMPTY.as_ptr(),
            flags,
            change.as_ptr(),
            size_of_val(&change),
        )
    })
}

pub fn attach_tree(tree: BorrowedFd, at: &Path) -> io::Result<()> {
    const FROM_EMPTY_PATH: c_uint = 0x4;
    let at = CString::new(at.as_os_str().as_bytes())?;
    // SAFETY: both paths are C strings that outlive the call.
    done(unsafe {
        libc::syscall(
            libc::SYS_move_mount,
            tree.as_raw_fd(),
            EMPTY.as_ptr(),
            libc::AT_FDCWD,
            at.as_ptr(),
            FROM_EMPTY_PATH,
        )
    })
}

/// Brings up the loopback interface of this network namespace.
pub fn raise_loopback() -> io::Result<()> {
    let socket = std::os::unix::net::UnixDatagram::unbound()?;
    // SAFETY: all zeros is a valid `ifreq`, and the kernel only reads it during the call.
    done(unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    })
}

/// Empties every capability set. With `no_new_privs`, not even root gets them back on exec.
pub fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (mut header, nothing) = ([VERSION_3, 0], [0u32; 6]);
    // SAFETY: `prctl` takes only numbers here. `header` and `nothing` have the layouts of the
    // version 3 capability header and its two data structs.
    done(unsafe {
        // The bounding set ends at the first refusal: past the last capability, or with no right to it.
        (0usize..).take_while(|&capability| libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) == 0).count();
        libc::syscall(libc::SYS_capset, header.as_mut_ptr(), nothing.as_ptr())
    })
}

/// The version of Landlock that the kernel enforces, if any.
pub fn landlock_abi() -> Option<u32> {
    const VERSION: c_uint = 1;
    // SAFETY: with this flag the call takes no pointer and changes nothing.
    u32::try_from(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, VERSION) }).ok()
}

/// Whether systemd has marked this cgroup as its service's own.
pub fn is_delegated(cgroup: &Path) -> bool {
    let Ok(path) = CString::new(cgroup.as_os_str().as_bytes()) else { return false };
    // SAFETY: both names are C strings, and with a size of zero nothing is written.
    let has = |name: &CStr| unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), std::ptr::null_mut(), 0) } > 0;
    has(c"user.delegate") || has(c"trusted.delegate")
}

/// Installs a seccomp filter, and returns the descriptor on which its held calls are announced.
pub fn filter_with_listener(filter: &[seccompiler::sock_filter]) -> io::Result<OwnedFd> {
    const NEW_LISTENER: c_uint = 1 << 3;
    const WAIT_KILLABLE: c_uint = 1 << 5;
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut().cast() };
    // SAFETY: seccompiler's instructions have the kernel's layout, and are only read, during the call.
    owned(unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, NEW_LISTENER | WAIT_KILLABLE, &program)
    })
}

pub fn next_held_call(listener: BorrowedFd) -> io::Result<libc::seccomp_notif> {
    // SAFETY: all zeros is a valid `seccomp_notif`, and is what the kernel asks to be given to fill.
    unsafe {
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        done(libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call)).map(|()| call)
    }
}

/// Gives a held call its result, without the kernel running it.
pub fn answer_held_call(listener: BorrowedFd, id: u64, result: nix::Result<()>) -> io::Result<()> {
    let error = result.err().map_or(0, |errno| -(errno as i32));
    let mut answer = libc::seccomp_notif_resp { id, val: 0, error, flags: 0 };
    // SAFETY: `answer` is the struct that this request takes, and outlives the call.
    done(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer) })
}

pub fn send_descriptor(over: &UnixStream, descriptor: BorrowedFd) -> io::Result<()> {
    let rights = [descriptor.as_raw_fd()];
    let control = [ControlMessage::ScmRights(&rights)];
    socket::sendmsg::<()>(over.as_raw_fd(), &[IoSlice::new(b" ")], &control, MsgFlags::empty(), None)?;
    Ok(())
}

/// Reads one byte. `None` if no descriptor came with it.
pub fn receive_descriptor(over: BorrowedFd) -> io::Result<Option<OwnedFd>> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
    let mut data = [IoSliceMut::new(&mut byte)];
    let message = socket::recvmsg::<()>(over.as_raw_fd(), &mut data, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    match message.cmsgs()?.next() {
        Some(ControlMessageOwned::ScmRights(rights)) => rights.first().map(|&first| owned(first.into())).transpose(),
        _ => Ok(None),
    }
}
