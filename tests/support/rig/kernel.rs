//! Starts a process on a kernel that seems to lack something, by failing its system calls.

use std::collections::BTreeMap;
use std::process::{Child, Command};

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kernel {
    Whole,
    NoLandlock,
    NoNamespaces,
    Neither,
}

impl Kernel {
    pub fn spawn(self, command: &mut Command) -> Child {
        if self == Self::Whole {
            return command.spawn().unwrap();
        }
        let mut failing = BTreeMap::new();
        if self != Self::NoNamespaces {
            failing.insert(libc::SYS_landlock_create_ruleset, Vec::new());
        }
        if self != Self::NoLandlock {
            let user = libc::CLONE_NEWUSER as u64;
            let asks_for_one =
                SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(user), user).unwrap();
            let rules = vec![SeccompRule::new(vec![asks_for_one]).unwrap()];
            failing.extend([
                (libc::SYS_clone, rules.clone()),
                (libc::SYS_unshare, rules),
                (libc::SYS_clone3, Vec::new()),
            ]);
        }
        let arch = std::env::consts::ARCH.try_into().unwrap();
        let filter =
            SeccompFilter::new(failing, SeccompAction::Allow, SeccompAction::Errno(libc::ENOSYS as u32), arch).unwrap();
        // A filter binds one thread and its children, so the tests themselves stay free.
        let start =
            || seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).map(|()| command.spawn().unwrap());
        std::thread::scope(|scope| scope.spawn(start).join().unwrap().unwrap())
    }
}
