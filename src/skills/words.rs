//! What people are told of skills.

use super::scan::{self, Finding, Report, Sign};
use super::{Package, SkillError, Standing};
use crate::phrase::{Phrase, Say};
use crate::{say, text};

const EXCERPT: usize = 3000;

impl Say for SkillError {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Unknown(name) => say!("there is no skill called `{name}`", name),
            Self::NoPersona(name) => {
                say!("there is no persona called `{name}`; any skill with a text can be one", name)
            }
            Self::Name(name) => {
                say!(
                    "`{name}` cannot be a skill's name, which has up to 64 letters, digits, hyphens and underscores",
                    name
                )
            }
            Self::Twin => say!("something else in the skills folder has the same name"),
            Self::Bundled(name) => {
                say!("`{name}` is built in; a skill of your own with that name takes its place", name)
            }
            Self::NoManifest => say!("it has no SKILL.md"),
            Self::NoFile(path) => say!("the skill has no file `{path}`", path),
            Self::Several(names) => say!("it holds several skills, so name one of: {names}", names),
            Self::NotASkill => say!("it is neither a folder with SKILL.md, a Markdown file nor an executable"),
            Self::WebPage => say!("it is a web page; give the address of an archive or of the raw file"),
            Self::Status(status) => say!("the server answered with status {status}", status),
            Self::Empty => say!("it has no text"),
            Self::NotText => say!("it is binary, or in an encoding other than UTF-8 or UTF-16"),
            Self::Unclosed => say!("its front matter has no closing `---`"),
            Self::LongText => say!("its text is larger than 256 KiB"),
            Self::TooLarge => say!("it is past the limit of 16 MiB, 2,000 files and 16 levels"),
            Self::Path(path) => say!("the path `{path}` would leave the skill's folder, or is not a plain name", path),
            Self::Link(path) => say!("`{path}` is a link or a special file, which a skill cannot be or hold", path),
            Self::Repeated(path) => say!("it has `{path}` twice", path),
            Self::Archive(why) => say!("the archive cannot be read as zip, tar or tar.gz: {why}", why),
            Self::Help(why) => say!("its --help failed: {why}", why),
            Self::Executable => say!("it is an executable, and this edition runs none"),
            Self::Refused(score) => {
                say!(
                    "it is refused: the scan gave it {score}, and under 50 only the owner can allow it, with --force",
                    score
                )
            }
            Self::Unapproved => say!("the skill waits for the owner's consent, which its first use asks for"),
            Self::Moved => say!("the skill is no longer what was scanned; look at it again"),
            Self::Io(error) => error.phrase(),
            Self::Store(error) => error.phrase(),
        }
    }
}

impl Say for Sign {
    fn phrase(&self) -> Phrase {
        match self {
            Self::RunsDownload => say!("runs what it downloads"),
            Self::RunsDecoded => say!("runs an encoded payload"),
            Self::SendsCredentials => say!("sends credentials over the network"),
            Self::RemoteShell => say!("opens a shell to the network"),
            Self::SmuggledText => say!("has text in invisible characters"),
            Self::ReadsCredentials => say!("reads credentials"),
            Self::PastedInstaller => say!("asks to paste a command that runs a download"),
            Self::HiddenText => say!("has hidden text"),
            Self::BuiltCode => say!("runs a string that is built as it runs"),
            Self::Key => say!("has a hard-coded key"),
            Self::EncodedBlob => say!("has a long encoded string"),
            Self::Unchecked => say!("not checked, since the scan cannot parse it"),
            Self::NoPython => say!("not checked, since python3 did not run in the sandbox"),
            Self::Comment => say!("has a comment, which a rendered page does not show"),
        }
    }
}

impl Say for Finding {
    fn phrase(&self) -> Phrase {
        let quoted = (!self.text.is_empty()).then(|| format!("\n│ {}", self.text));
        // Our words come first, so that a file's name cannot pose as a line of the card's.
        self.sign.phrase().then(format!(": {}:{}", text::clip(&self.file, 100), self.line)).then(quoted)
    }
}

impl Say for Report {
    fn phrase(&self) -> Phrase {
        let verdict = match self.score {
            score @ scan::CLEAN.. => say!("Scan: clean, {score} of 100.", score),
            score => say!("Scan: {score} of 100, with these findings:", score),
        };
        let more = (self.more > 0).then(|| say!("…and {count} more of the same kinds.", count = self.more));
        Phrase::lines([verdict, Phrase::lines(&self.findings)].into_iter().chain(more))
    }
}

impl Say for Standing {
    fn phrase(&self) -> Phrase {
        match self {
            Self::Ready => say!("ready"),
            Self::Doubtful => say!("needs consent"),
            Self::Changed => say!("changed, so it needs consent again"),
            Self::Refused => say!("refused"),
        }
    }
}

impl Say for Package {
    fn phrase(&self) -> Phrase {
        let (count, size) = (self.files.len(), self.files.iter().map(|file| file.bytes.len()).sum::<usize>());
        let names = |names: Vec<&String>| {
            let names: Vec<String> = names.iter().map(|name| text::visible_line(name, 100)).collect();
            (!names.is_empty()).then(|| Phrase::list(&names, 10, names.len()))
        };
        let programs = names(self.programs().map(|file| &file.path).collect());
        Phrase::lines([
            Some(say!(
                "It has {count} file[s], of {size} bytes. Installing runs nothing and grants nothing.",
                count,
                size
            )),
            programs.map(|programs| say!("Its programs: {programs}", programs)),
            names(self.header.needs.iter().collect()).map(|needs| say!("When run, it will ask for: {needs}", needs)),
        ])
    }
}

impl Package {
    /// The start of its main file.
    pub fn excerpt(&self) -> String {
        text::clip(self.files[0].text().unwrap_or_default().trim(), EXCERPT)
    }
}
