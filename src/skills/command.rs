//! The shell line that starts a skill's program.

use super::{File, Form, Skill, SkillError};

impl Skill {
    /// The interpreter is named, so that a script saved with a BOM, CRLF or no executable bit still starts.
    ///
    /// Any command can write the workspace, which is the usual `HOME` and working folder. With `is_apart`, no start-up
    /// file or Python module is taken from there, since it would run with the skill's grants.
    pub fn command(&self, file: &File, arguments: &[String], is_apart: bool) -> Result<String, SkillError> {
        let own = self.path().ok_or(SkillError::NotASkill)?;
        let path = if self.form == Form::Folder { own.join(&file.path) } else { own.clone() };
        let mut words = file.interpreter().unwrap_or_default();
        let is_python = words.iter().any(|word| word.contains("python") || word.ends_with("uv"));
        let is_shell = words.iter().any(|word| word.ends_with("sh"));
        if is_shell && (file.bytes.starts_with(b"\xef\xbb\xbf") || file.bytes.windows(2).any(|pair| pair == b"\r\n")) {
            // A shell would take these for parts of words.
            words.extend(["-c".into(), r#"eval "$(sed '1s/^\xef\xbb\xbf//; s/\r$//' "$0")""#.into()]);
        }
        words.push(path.to_string_lossy().into_owned());
        let mut variables = String::from(if is_apart { "HOME=$TMPDIR " } else { "" });
        // Python imports from beside a script first. Beside a lone one are the other skills, and one may be `json.py`.
        if is_apart || is_python && self.form != Form::Folder {
            variables += "PYTHONSAFEPATH=1 ";
        }
        if let Some(beside) = path.parent().filter(|_| is_apart && self.form == Form::Folder) {
            variables += &format!("PYTHONPATH={} ", quoted([&*beside.to_string_lossy()])?);
        }
        Ok(format!("{variables}exec {}", quoted(words.iter().chain(arguments).map(String::as_str))?))
    }
}

fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> std::io::Result<String> {
    shlex::try_join(words).map_err(std::io::Error::other)
}
