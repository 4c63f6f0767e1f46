mod adding;
mod bundled;
mod running;
mod scanning;
mod using;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::*;

/// Writes a file and its folders. One that starts with `#!` is executable.
fn put(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
    let (path, content) = (path.as_ref(), content.as_ref());
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    let is_script = content.windows(2).take(4).any(|pair| pair == b"#!");
    fs::set_permissions(path, fs::Permissions::from_mode(if is_script { 0o755 } else { 0o644 })).unwrap();
    path.to_owned()
}

fn manifest(name: &str, description: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\n{body}\n")
}

/// A shell script that answers `--help`, and else does `work`.
fn script(work: &str) -> String {
    format!("#!/bin/sh\n[ \"$1\" = --help ] && {{ echo 'Usage: it ARG'; echo 'Does a thing'; exit; }}\n{work}\n")
}

impl Rig {
    /// Puts a file in the skills folder by hand.
    fn place(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        put(self.home.join("skills").join(name), content)
    }

    /// A path outside the home.
    fn outside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn skill(&self, arguments: &[&str]) -> Ran {
        self.run(&[&["skill"], arguments].concat())
    }

    fn add(&self, path: &Path, options: &[&str]) -> Ran {
        self.skill(&[&["add", path.to_str().unwrap()], options].concat())
    }

    /// Its row in the owner's list, or null.
    fn listed(&self, name: &str) -> Value {
        let all = self.skill(&["list", "--json"]).json();
        all.as_array().unwrap().iter().find(|skill| skill["name"] == name).cloned().unwrap_or_default()
    }
}

impl Chat {
    /// The skills that a new conversation is told of.
    fn listing(&self) -> String {
        self.daemon.connect().say("hello").answer();
        let tools = self.provider.last().json["tools"].take();
        let loader = tools.as_array().unwrap().iter().find(|tool| tool["function"]["name"] == "use_skill");
        text(&loader.unwrap()["function"]["description"]).to_owned()
    }

    /// Has the model make a call that needs a card, approves that, and returns the card's words.
    #[track_caller]
    fn approved(&mut self, tool: &str, arguments: Value) -> String {
        let card = self.attempt(tool, arguments).card();
        self.socket.decide(&card, true).answer();
        format!("{}\n{}", text(&card["summary"]), text(&card["details"]))
    }
}
