//! The file tree that a command sees: an empty read-only root with the shares attached.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::stat::{Mode, SFlag, fstat, mknod, stat};
use nix::unistd::{chdir, pivot_root};

use super::namespaces::{Ids, STRANGER, translation};
use super::{Explain, Step, sys};
use crate::sandbox::policy::SYSTEM_FOLDERS;
use crate::sandbox::wire::{Access, Share, Spec};

pub const BASIC_DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];

/// Any folder that every system has will do: it is covered in our own mount namespace only.
const STAGE: &str = "/tmp";

/// A detached copy of a share's mounts, and where it goes.
pub struct Tree {
    path: PathBuf,
    mounts: OwnedFd,
}

/// Opens a share. A link in its path was put there since the daemon looked, and is not followed.
pub fn open_exactly(path: &Path) -> nix::Result<OwnedFd> {
    openat2(
        AT_FDCWD,
        path,
        OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS),
    )
}

fn copy_one(from: &Path, share: &Share) -> Step<Tree> {
    let place = open_exactly(from).doing(format_args!("opening {}", from.display()))?;
    let attributes = match share.access {
        Access::System | Access::Read => sys::READ_ONLY | sys::NO_SETUID | sys::NO_DEVICES,
        Access::Write => sys::NO_SETUID | sys::NO_DEVICES,
        // Read-only keeps the node's mode as it is; the device itself can still be written.
        Access::Device => sys::READ_ONLY | sys::NO_SETUID,
    };
    let restrict = |mounts: OwnedFd| sys::restrict_mount(mounts.as_fd(), attributes, true, None).map(|()| mounts);
    let mounts = sys::copy_tree(place.as_fd()).and_then(restrict).needed(format_args!("binding {}", from.display()))?;
    Ok(Tree { path: share.path.clone(), mounts })
}

fn basic_devices() -> impl Iterator<Item = Step<Tree>> {
    BASIC_DEVICES.iter().map(|path| copy_one(Path::new(path), &Share { path: path.into(), access: Access::Device }))
}

/// Copies the shares from inside the new mount namespace.
pub fn copy(spec: &Spec) -> Step<Vec<Tree>> {
    spec.shares.iter().map(|share| copy_one(&share.path, share)).chain(basic_devices()).collect()
}

/// Copies the shares so that the stranger can use them as their owners could.
pub fn copy_as_root(spec: &Spec) -> Step<Vec<Tree>> {
    let (devices, folders): (Vec<_>, Vec<_>) = spec.shares.iter().partition(|share| share.access == Access::Device);
    let mut trees = basic_devices().collect::<Step<Vec<_>>>()?;
    for share in folders {
        let tree = copy_one(&share.path, share)?;
        if share.access != Access::System {
            let lent = lend(&tree).needed("an ID-mapped mount of the workspace, which root needs");
            // A granted folder on a file system that cannot do this is usable as far as its modes allow.
            if share.path.starts_with(&spec.workspace) {
                lent?;
            }
        }
        trees.push(tree);
    }
    if !devices.is_empty() {
        trees.extend(twin_devices(&devices)?);
    }
    Ok(trees)
}

fn lend(tree: &Tree) -> io::Result<()> {
    let found = fstat(&tree.mounts)?;
    let owners = translation(Ids { user: found.st_uid, group: found.st_gid })?;
    sys::restrict_mount(tree.mounts.as_fd(), 0, false, Some(owners.as_fd()))
}

/// `/dev` cannot be ID-mapped, so the stranger gets new nodes for the same devices.
fn twin_devices(devices: &[&Share]) -> Step<Vec<Tree>> {
    unshare(CloneFlags::CLONE_NEWNS).and_then(|()| make_private()).needed("creating a mount namespace")?;
    mount_new("tmpfs", STAGE, MsFlags::MS_NOSUID, "size=4k").needed("mounting a tmpfs")?;
    let twin = |(number, share): (usize, &&Share)| {
        let node = Path::new(STAGE).join(number.to_string());
        stat(&share.path)
            .and_then(|found| mknod(&node, SFlag::S_IFCHR, Mode::S_IRUSR | Mode::S_IWUSR, found.st_rdev))
            .and_then(|()| nix::unistd::chown(&node, Some(STRANGER.user.into()), None))
            .doing(format_args!("sharing {}", share.path.display()))?;
        copy_one(&node, share)
    };
    devices.iter().enumerate().map(twin).collect()
}

fn make_private() -> nix::Result<()> {
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)
}

fn mount_new(kind: &str, at: impl AsRef<Path>, flags: MsFlags, options: &str) -> io::Result<()> {
    fs::create_dir_all(&at)?;
    Ok(mount(Some(kind), at.as_ref(), Some(kind), flags, Some(options))?)
}

/// Leaves the host's tree for one that holds only `trees`.
pub fn enter(spec: &Spec, mut trees: Vec<Tree>) -> Step {
    let links = SYSTEM_FOLDERS.map(|folder| fs::read_link(folder).ok().map(|target| (target, folder)));
    switch_root().needed("switching to a new root")?;
    // From here on, even a path with a planted link in it leads nowhere outside.
    links
        .into_iter()
        .flatten()
        .filter(|(_, link)| !link.starts_with("/var"))
        .try_for_each(|(target, link)| symlink(target, link))
        .doing("linking system folders")?;
    furnish(spec.limits.memory_mib).needed("making /dev and /tmp")?;

    trees.sort_by(|a, b| a.path.cmp(&b.path));
    let (in_home, around): (Vec<_>, Vec<_>) = trees.into_iter().partition(|tree| tree.path.starts_with(&spec.home));
    around.iter().try_for_each(attach)?;
    mount_new("tmpfs", &spec.home, MsFlags::MS_NOSUID | MsFlags::MS_NODEV, "size=4k,mode=755")
        .doing("hiding the home")?;
    in_home.iter().try_for_each(attach)?;
    [Path::new("/"), &spec.home].into_iter().try_for_each(seal).doing("making the root read-only")
}

fn switch_root() -> io::Result<()> {
    let plain = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    make_private()?;
    mount_new("tmpfs", STAGE, plain, "size=64k,mode=755")?;
    chdir(STAGE)?;
    // The kernel mounts a new /proc only while the old one is in view.
    mount_new("proc", "proc", plain | MsFlags::MS_NOEXEC | MsFlags::MS_RDONLY, "")?;
    pivot_root(".", ".")?;
    umount2(".", MntFlags::MNT_DETACH)?;
    Ok(chdir("/")?)
}

fn furnish(memory_mib: u32) -> io::Result<()> {
    let scratch = format!("size={memory_mib}m,nr_inodes=65536,mode=1777");
    mount_new("tmpfs", "/tmp", MsFlags::MS_NOSUID | MsFlags::MS_NODEV, &scratch)?;
    mount_new("tmpfs", "/dev/shm", MsFlags::MS_NOSUID | MsFlags::MS_NODEV, &scratch)?;
    mount_new("devpts", "/dev/pts", MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC, "ptmxmode=666,max=32")?;
    fs::create_dir_all("/var/tmp")?;
    mount(Some("/tmp"), "/var/tmp", None::<&str>, MsFlags::MS_BIND, None::<&str>)?;
    [
        ("pts/ptmx", "/dev/ptmx"),
        ("/proc/self/fd", "/dev/fd"),
        ("/proc/self/fd/0", "/dev/stdin"),
        ("/proc/self/fd/1", "/dev/stdout"),
        ("/proc/self/fd/2", "/dev/stderr"),
    ]
    .into_iter()
    .try_for_each(|(target, link)| symlink(target, link))
}

fn attach(tree: &Tree) -> Step {
    let make_mount_point = || -> io::Result<()> {
        if fstat(&tree.mounts)?.st_mode & libc::S_IFMT == libc::S_IFDIR {
            return fs::create_dir_all(&tree.path);
        }
        fs::create_dir_all(tree.path.parent().unwrap_or(&tree.path))?;
        if tree.path.exists() { Ok(()) } else { File::create(&tree.path).map(drop) }
    };
    let attached = make_mount_point().and_then(|()| sys::attach_tree(tree.mounts.as_fd(), &tree.path));
    attached.doing(format_args!("attaching {}", tree.path.display()))
}

fn seal(mount_point: &Path) -> io::Result<()> {
    sys::restrict_mount(open_exactly(mount_point)?.as_fd(), sys::READ_ONLY, false, None)
}
