//! The system calls that a command may make. Any other fails with ENOSYS, which programs treat as
//! an old kernel: ptrace, mount, modules, bpf, keyrings, io_uring and new namespaces among them.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;

use libc::*;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::{Explain, Step, sys};
use crate::sandbox::wire::{Mode, Network, Spec};

pub const FCHMODAT2: i64 = 452;

#[rustfmt::skip]
const ALWAYS: &[i64] = &[
    // Files. Mounts and Landlock decide which.
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev, SYS_preadv2,
    SYS_pwritev2, SYS_close, SYS_close_range, SYS_lseek, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs,
    SYS_faccessat, SYS_faccessat2, SYS_getdents64, SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_mkdirat, SYS_unlinkat,
    SYS_renameat2, RENAMEAT, SYS_linkat, SYS_symlinkat, SYS_readlinkat, SYS_umask, SYS_truncate, SYS_ftruncate,
    SYS_fallocate, SYS_fsync, SYS_fdatasync, SYS_sync, SYS_syncfs, SYNC_FILE_RANGE, FADVISE, SYS_readahead, SYS_flock,
    SYS_fcntl, SYS_ioctl, SYS_dup, SYS_dup3, SYS_pipe2, SENDFILE, SYS_splice, SYS_tee, SYS_copy_file_range,
    SYS_utimensat, SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr, SYS_flistxattr,
    SYS_inotify_init1, SYS_inotify_add_watch, SYS_inotify_rm_watch, SYS_memfd_create,
    // Memory.
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mincore, SYS_mlock,
    SYS_munlock, SYS_membarrier, SYS_get_mempolicy,
    // Processes and threads. `timeout` and job control need sessions and groups.
    SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_getpid, SYS_getppid, SYS_gettid,
    SYS_setsid, SYS_getsid, SYS_setpgid, SYS_getpgid, SYS_set_tid_address, SYS_set_robust_list, SYS_futex, SYS_rseq,
    SYS_prctl, SYS_pidfd_open, SYS_sched_yield, SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler,
    SYS_sched_get_priority_max, SYS_sched_get_priority_min, SYS_getpriority, SYS_ioprio_get, SYS_getcpu, SYS_getrusage,
    SYS_times, GETRLIMIT, SETRLIMIT, SYS_restart_syscall,
    // Identity. With no capabilities, the setters can only keep it.
    SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getresuid, SYS_getresgid, SYS_getgroups, SYS_setuid,
    SYS_setgid, SYS_setreuid, SYS_setregid, SYS_setresuid, SYS_setresgid, SYS_capget, SYS_capset,
    // Signals. The PID namespace or Landlock decides to whom.
    SYS_kill, SYS_tkill, SYS_tgkill, SYS_pidfd_send_signal, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn,
    SYS_rt_sigpending, SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_rt_sigqueueinfo, SYS_sigaltstack, SYS_signalfd4,
    // Time and waiting.
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday, SYS_getitimer,
    SYS_setitimer, SYS_timer_create, SYS_timer_settime, SYS_timer_gettime, SYS_timer_getoverrun, SYS_timer_delete,
    SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime, SYS_ppoll, SYS_pselect6, SYS_epoll_create1,
    SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_eventfd2,
    // Sockets that it already has.
    SYS_sendto, SYS_recvfrom, SYS_sendmsg, SYS_recvmsg, SYS_sendmmsg, SYS_recvmmsg, SYS_shutdown, SYS_getsockname,
    SYS_getpeername, SYS_getsockopt, SYS_setsockopt,
    // The system.
    SYS_uname, SYS_sysinfo, SYS_getrandom,
];

/// Safe only where namespaces keep them from reaching anything outside.
#[rustfmt::skip]
const IN_NAMESPACES: &[i64] = &[
    SYS_socketpair, SYS_bind, SYS_listen, SYS_accept, SYS_accept4, SYS_connect,
    SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
    SYS_shmget, SYS_shmat, SYS_shmdt, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl,
    SYS_msgget, SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_setpriority, SYS_sched_setaffinity, SYS_ioprio_set,
];

use self::arch::*;

/// x86-64 has older forms of many calls. The pairs are a call and which argument is its mode.
#[cfg(target_arch = "x86_64")]
mod arch {
    use libc::*;
    pub use libc::{
        SYS_fadvise64 as FADVISE, SYS_getrlimit as GETRLIMIT, SYS_renameat as RENAMEAT, SYS_sendfile as SENDFILE,
        SYS_setrlimit as SETRLIMIT, SYS_sync_file_range as SYNC_FILE_RANGE,
    };
    pub const ARCH: seccompiler::TargetArch = seccompiler::TargetArch::x86_64;
    pub const AUDIT_ARCH: u32 = 0xc000_003e;
    pub const CHOWNS: &[i64] = &[SYS_fchown, SYS_fchownat, SYS_chown, SYS_lchown];
    pub const OLD_CHMODS: &[(i64, u8)] = &[(SYS_chmod, 1)];
    pub const OLD_CREATES: &[(i64, u8)] = &[(SYS_open, 2), (SYS_creat, 1), (SYS_mknod, 1)];
    #[rustfmt::skip]
    pub const OLD: &[i64] = &[
        SYS_stat, SYS_lstat, SYS_access, SYS_getdents, SYS_mkdir, SYS_rmdir, SYS_unlink, SYS_rename, SYS_link,
        SYS_symlink, SYS_readlink, SYS_dup2, SYS_pipe, SYS_poll, SYS_select, SYS_epoll_create, SYS_epoll_wait,
        SYS_eventfd, SYS_signalfd, SYS_inotify_init, SYS_fork, SYS_vfork, SYS_getpgrp, SYS_alarm, SYS_pause, SYS_time,
        SYS_arch_prctl,
    ];
}

/// The libc crate lacks these numbers on some aarch64 targets.
#[cfg(target_arch = "aarch64")]
mod arch {
    pub const RENAMEAT: i64 = 38;
    pub const SENDFILE: i64 = 71;
    pub const SYNC_FILE_RANGE: i64 = 84;
    pub const GETRLIMIT: i64 = 163;
    pub const SETRLIMIT: i64 = 164;
    pub const FADVISE: i64 = 223;
    pub const ARCH: seccompiler::TargetArch = seccompiler::TargetArch::aarch64;
    pub const AUDIT_ARCH: u32 = 0xc000_00b7;
    pub const CHOWNS: &[i64] = &[libc::SYS_fchown, libc::SYS_fchownat];
    pub const OLD_CHMODS: &[(i64, u8)] = &[];
    pub const OLD_CREATES: &[(i64, u8)] = &[];
    pub const OLD: &[i64] = &[];
}

const CHMODS: &[(i64, u8)] = &[(SYS_fchmod, 1), (SYS_fchmodat, 2), (FCHMODAT2, 2)];
const CREATES: &[(i64, u8)] = &[(SYS_openat, 3), (SYS_mknodat, 2)];

/// For each call, the alternatives of which one must hold. None means that it always matches.
type Rules = BTreeMap<i64, Vec<SeccompRule>>;

fn always(calls: impl IntoIterator<Item = i64>) -> Rules {
    calls.into_iter().map(|call| (call, Vec::new())).collect()
}

/// Holds when each numbered argument compares as given.
fn when(tests: &[(u8, SeccompCmpOp, c_int)]) -> Result<SeccompRule, BackendError> {
    let condition = |(argument, compare, value): &(u8, SeccompCmpOp, c_int)| {
        SeccompCondition::new(*argument, SeccompCmpArgLen::Dword, compare.clone(), *value as u64)
    };
    SeccompRule::new(tests.iter().map(condition).collect::<Result<_, _>>()?)
}

fn allowed(spec: &Spec) -> Result<Rules, BackendError> {
    let mut rules = always([ALWAYS, OLD, CHOWNS].concat());
    // `clone3` hides its flags from seccomp. On ENOSYS the C library uses `clone`.
    let namespaces =
        CLONE_NEWNS | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
    rules.insert(SYS_clone, vec![when(&[(0, MaskedEq(namespaces as u64), 0)])?]);
    rules.insert(SYS_prlimit64, vec![when(&[(0, Eq, 0)])?]);
    // Files belong to the daemon's user on disk, so a set-user-id program would be a way to become it.
    for (call, argument) in [CHMODS, OLD_CHMODS, CREATES, OLD_CREATES].concat() {
        rules.insert(call, vec![when(&[(argument, MaskedEq(S_ISUID.into()), 0)])?]);
    }
    match spec.mode {
        Mode::Namespaces => {
            rules.extend(always(IN_NAMESPACES.iter().copied()));
            // Other families, such as vsock and Bluetooth, are not bound by a network namespace.
            let mut families = [AF_UNIX, AF_INET, AF_INET6]
                .map(|family| when(&[(0, Eq, family)]))
                .into_iter()
                .collect::<Result<Vec<_>, _>>()?;
            families.push(when(&[(0, Eq, AF_NETLINK), (2, Eq, NETLINK_ROUTE)])?);
            if spec.network == Network::Direct {
                // The host's abstract unix sockets come with its network.
                families.remove(0);
                rules.insert(SYS_socketpair, vec![when(&[(0, Eq, AF_UNIX), (1, MaskedEq(0xf), SOCK_STREAM)])?]);
            }
            rules.insert(SYS_socket, families);
        }
        Mode::Reduced => {
            // A datagram pair can still send to a named socket.
            rules.insert(SYS_socketpair, vec![when(&[(0, Eq, AF_UNIX), (1, MaskedEq(0xf), SOCK_STREAM)])?]);
            rules.insert(SYS_setpriority, vec![when(&[(0, Eq, PRIO_PROCESS as c_int), (1, Eq, 0)])?]);
            rules.insert(SYS_sched_setaffinity, vec![when(&[(0, Eq, 0)])?]);
        }
    }
    Ok(rules)
}

fn compile(rules: Rules, matched: SeccompAction, otherwise: SeccompAction) -> Step<BpfProgram> {
    SeccompFilter::new(rules, otherwise, matched, ARCH)
        .and_then(BpfProgram::try_from)
        .doing("compiling a seccomp filter")
}

/// Allows `calls`, and lets any other fall through to what follows. The kernel's time to load a filter
/// grows with its length, and seccompiler spends five instructions on each call; this tests whole ranges.
fn allow_ranges(calls: &[i64]) -> BpfProgram {
    let instruction = |code: u32, k: u32, jt, jf| seccompiler::sock_filter { code: code as u16, k, jt, jf };
    let load = |offset| instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let mut program = vec![
        load(std::mem::offset_of!(seccomp_data, arch)),
        instruction(BPF_JMP | BPF_JEQ, AUDIT_ARCH, 1, 0),
        instruction(BPF_RET, SECCOMP_RET_KILL_PROCESS, 0, 0),
        load(std::mem::offset_of!(seccomp_data, nr)),
    ];
    for range in calls.chunk_by(|a, b| a + 1 == *b) {
        program.extend([
            instruction(BPF_JMP | BPF_JGT, range[range.len() - 1] as u32, 2, 0),
            instruction(BPF_JMP | BPF_JGE, range[0] as u32, 0, 1),
            instruction(BPF_RET, SECCOMP_RET_ALLOW, 0, 0),
        ]);
    }
    program
}

pub fn allow_only(spec: &Spec) -> Step {
    let (plain, conditional): (Rules, Rules) =
        allowed(spec).doing("listing system calls")?.into_iter().partition(|(_, rules)| rules.is_empty());
    let mut program = allow_ranges(&plain.into_keys().collect::<Vec<_>>());
    program.extend(compile(conditional, SeccompAction::Allow, SeccompAction::Errno(ENOSYS as u32))?);
    seccompiler::apply_filter(&program).needed("seccomp")
}

/// Holds changes of mode and time for the broker, and makes changes of owner do nothing, as tar
/// needs when it runs as root.
pub fn hold_attribute_changes() -> Step<OwnedFd> {
    let owners = compile(always(CHOWNS.iter().copied()), SeccompAction::Errno(0), SeccompAction::Allow)?;
    seccompiler::apply_filter(&owners).needed("seccomp")?;

    let held = always(CHMODS.iter().chain(OLD_CHMODS).map(|&(call, _)| call).chain([SYS_utimensat]));
    let mut filter = compile(held, SeccompAction::Trace(0), SeccompAction::Allow)?;
    // seccompiler has no word for user notification, so tracing stands in for it until here.
    for instruction in filter.iter_mut().filter(|instruction| instruction.k == SECCOMP_RET_TRACE) {
        instruction.k = SECCOMP_RET_USER_NOTIF;
    }
    sys::filter_with_listener(&filter).needed("seccomp notification")
}
