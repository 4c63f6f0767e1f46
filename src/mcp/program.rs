//! Finds a server's program, and the files outside the system's folders that it cannot run without.

use std::path::{Path, PathBuf};

use crate::sandbox::{SYSTEM_PATH, is_system};

/// A folder with one of these is a virtual environment, a Python or a Node.js.
const SIGNS_OF_AN_INSTALLATION: [&str; 3] = ["pyvenv.cfg", "bin/python3-config", "include/node/node.h"];

pub struct Program {
    /// As the sandbox's shell is to be given it.
    pub command: String,
    pub files: Vec<PathBuf>,
}

pub fn find(command: &str, arguments: &[String], search_path: &str) -> Program {
    let named = locate(command, search_path);
    let scripts = arguments.iter().map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file());
    let mut files: Vec<PathBuf> = named.iter().cloned().chain(scripts).flat_map(|file| needed_by(&file)).collect();
    files.retain(|path| !is_system(path));
    files.sort();
    files.dedup_by(|inner, outer| inner.starts_with(outer));
    // A link from elsewhere, such as ~/.local/bin, is out of the sandbox's sight. One in a virtual environment must stay.
    let visible = named.and_then(|path| {
        let place = path.parent()?.canonicalize().ok()?.join(path.file_name()?);
        if installation(&place).is_some() { Some(place) } else { path.canonicalize().ok() }
    });
    Program { command: visible.map_or(command.to_owned(), |path| path.to_string_lossy().into_owned()), files }
}

/// `None` leaves the search to the shell. The system's own program comes first, since version managers' shims need
/// far more than the sandbox shows.
fn locate(command: &str, search_path: &str) -> Option<PathBuf> {
    if command.contains('/') {
        return Some(PathBuf::from(command)).filter(|path| path.is_absolute() && path.is_file());
    }
    let folders = SYSTEM_PATH.into_iter().chain(search_path.split(':').filter(|folder| folder.starts_with('/')));
    folders.map(|folder| Path::new(folder).join(command)).find(|path| path.is_file())
}

fn needed_by(file: &Path) -> Vec<PathBuf> {
    let Ok(real) = file.canonicalize() else { return Vec::new() };
    let homes = [file.parent().and_then(|folder| folder.canonicalize().ok()), Some(real.clone())];
    let mut needed: Vec<PathBuf> = homes.iter().flatten().filter_map(|path| installation(path)).collect();
    // A virtual environment only links to its interpreter.
    let interpreters = needed.iter().filter_map(|root| installation(&root.join("bin/python").canonicalize().ok()?));
    needed.extend(interpreters.collect::<Vec<_>>());
    needed.push(real);
    needed
}

fn installation(path: &Path) -> Option<PathBuf> {
    let is_root = |folder: &&Path| SIGNS_OF_AN_INSTALLATION.iter().any(|sign| folder.join(sign).exists());
    let packages = || path.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    // Where /bin is /usr/bin, the whole disk bears the signs.
    path.ancestors().filter(|folder| folder.parent().is_some()).find(is_root).or_else(packages).map(Path::to_owned)
}
