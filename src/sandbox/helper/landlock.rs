//! Landlock rules: a second wall inside namespaces, and the only one in the reduced mode.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetStatus, Scope,
};

use super::mounts::{BASIC_DEVICES, open_exactly};
use super::{Explain, Step, sys};
use crate::sandbox::wire::{Access, Spec};

/// The newest rights that we know of. An older kernel enforces those that it has.
const KNOWN: ABI = ABI::V9;

/// Before this version a command could signal the daemon.
const LEAST_ALONE: u32 = 6;

/// Where a system keeps files that only root may read.
const SETTINGS: [&str; 2] = ["/etc", "/usr/local/etc"];

type Rule = (PathBuf, BitFlags<AccessFs>);

fn rights(access: Access) -> BitFlags<AccessFs> {
    match access {
        Access::System | Access::Read => AccessFs::from_read(KNOWN),
        Access::Write => AccessFs::from_all(KNOWN) & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::IoctlDev),
        Access::Device => AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev,
    }
}

fn rule(path: impl Into<PathBuf>, access: Access) -> Rule {
    (path.into(), rights(access))
}

pub fn double_namespaces(spec: &Spec) -> Step {
    // Version 1 forbids moving a file between folders, which ordinary work needs.
    if sys::landlock_abi().is_none_or(|abi| abi < 2) {
        return Ok(());
    }
    let mut rules: Vec<Rule> = spec.shares.iter().map(|share| rule(&share.path, share.access)).collect();
    rules.extend([rule("/proc", Access::System), rule("/dev", Access::Device), ("/".into(), AccessFs::ReadDir.into())]);
    rules.extend([rule("/tmp", Access::Write), rule("/dev/shm", Access::Write)]);
    enforce(Ruleset::default(), rules)
}

pub fn require_alone() -> Step {
    match sys::landlock_abi() {
        Some(LEAST_ALONE..) => Ok(()),
        Some(abi) => Err(format!("ABI {abi}, and alone it takes ABI {LEAST_ALONE} (Linux 6.12)")).needed("too old"),
        None => Err("the kernel has none switched on").needed("absent"),
    }
}

pub fn stand_alone(spec: &Spec, scratch: &Path) -> Step {
    let mut hidden = vec![spec.home.clone()];
    // Root owns these, so modes do not keep it out, with capabilities or without.
    if nix::unistd::geteuid().is_root() {
        SETTINGS.iter().for_each(|folder| find_private(Path::new(folder), &mut hidden));
    }
    let mut rules = vec![rule("/proc", Access::System), rule(scratch, Access::Write)];
    rules.extend(BASIC_DEVICES.map(|device| rule(device, Access::Device)));
    for share in &spec.shares {
        allow_around(rule(&share.path, share.access), &hidden, &mut rules);
    }
    enforce(Ruleset::default().handle_access(AccessNet::from_all(ABI::V6)).doing("Landlock")?, rules)
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    let is_link = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_symlink());
    fs::read_dir(folder).into_iter().flatten().flatten().filter(move |entry| !is_link(entry))
}

fn find_private(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in entries(folder) {
        match entry.metadata() {
            Ok(about) if about.is_dir() && about.mode() & 0o005 == 0o005 => find_private(&entry.path(), found),
            Ok(about) if !about.is_dir() && about.mode() & 0o004 != 0 => {}
            _ => found.push(entry.path()),
        }
    }
}

/// Landlock can only allow, so a folder with something `hidden` in it is allowed piece by piece.
/// The first of `hidden` is the home, whose names stay hidden too.
fn allow_around((path, rights): Rule, hidden: &[PathBuf], rules: &mut Vec<Rule>) {
    if !hidden.iter().any(|secret| secret.starts_with(&path)) {
        rules.push((path, rights));
    } else if !hidden.contains(&path) {
        entries(&path).for_each(|entry| allow_around((entry.path(), rights), hidden, rules));
        if !hidden[0].starts_with(&path) {
            rules.push((path, AccessFs::ReadDir.into()));
        }
    }
}

fn enforce(ruleset: Ruleset, rules: Vec<Rule>) -> Step {
    let handled =
        ruleset.handle_access(AccessFs::from_all(KNOWN)).and_then(|ruleset| ruleset.scope(Scope::from_all(ABI::V6)));
    let mut ruleset = handled.and_then(Ruleset::create).needed("Landlock")?;
    for (path, rights) in rules {
        // What cannot be opened is not allowed, which is the safe side.
        let Ok(place) = open_exactly(&path) else { continue };
        ruleset =
            ruleset.add_rule(PathBeneath::new(place, rights)).doing(format_args!("allowing {}", path.display()))?;
    }
    match ruleset.restrict_self().needed("Landlock")?.ruleset {
        RulesetStatus::NotEnforced => Err("the kernel did not enforce the rules").needed("Landlock"),
        RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced => Ok(()),
    }
}
