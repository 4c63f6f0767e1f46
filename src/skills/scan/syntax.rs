//! A syntax tree of a bash script, with as much in it as the scan needs: what runs, with which words, fed by what.
//!
//! `brush-parser` would add 210 kB to the binary, and some 70 crates to the build.

const DEEPEST: usize = 40;

/// Pipelines in order, however they were joined.
pub type Script = Vec<Vec<Command>>;

pub type Word = Vec<Part>;

#[derive(Debug, PartialEq)]
pub enum Part {
    /// With quotes and escapes resolved.
    Text(String),
    Variable(String),
    /// `$(…)`, backticks or `<(…)`.
    Output(Script),
}

#[derive(Debug, Default, PartialEq)]
pub struct Command {
    pub line: usize,
    pub assignments: Vec<(String, Word)>,
    pub words: Vec<Word>,
    pub redirections: Vec<(Redirection, Word)>,
    /// What a group, loop, `if`, `case` or function holds.
    pub body: Script,
    pub function: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Redirection {
    From,
    To,
    /// A here-document or here-string.
    Here,
}

/// The line on which the script stopped making sense.
#[derive(Debug, PartialEq)]
pub struct Unparsed(pub usize);

type Parsed<T> = Result<T, Unparsed>;

/// Also gives what came before a fault, since a shell runs that much.
pub fn parse(source: &str, line: usize) -> (Script, Parsed<()>) {
    let mut script = Script::new();
    let outcome = Parser { rest: source, line, depth: 0, documents: None }.pipelines("", &mut script);
    (script, outcome)
}

struct Parser<'a> {
    rest: &'a str,
    line: usize,
    depth: usize,
    /// Where to go on at the end of this line, past its here-documents, and how many lines those are.
    documents: Option<(&'a str, usize)>,
}

fn is_separator(c: char) -> bool {
    " \t\n;&|()<>".contains(c)
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn push_text(word: &mut Word, text: &str) {
    match word.last_mut() {
        Some(Part::Text(last)) => last.push_str(text),
        _ => word.push(Part::Text(text.to_owned())),
    }
}

impl<'a> Parser<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        (self.rest, self.line) = (rest, self.line + taken.matches('\n').count());
        taken
    }

    fn take_while(&mut self, is_part: fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|c| !is_part(c)).unwrap_or(self.rest.len()))
    }

    fn take_char(&mut self) -> Parsed<&'a str> {
        Ok(self.take(self.rest.chars().next().ok_or(Unparsed(self.line))?.len_utf8()))
    }

    fn eat(&mut self, start: &str) -> bool {
        self.rest.starts_with(start) && !self.take(start.len()).is_empty()
    }

    fn eat_any(&mut self, starts: &[&str]) -> bool {
        starts.iter().any(|start| self.eat(start))
    }

    /// Drops a backslash that stands before one of `special`.
    fn unescape(&mut self, special: &[char]) {
        if self.rest.strip_prefix('\\').is_some_and(|after| after.starts_with(special)) {
            self.take(1);
        }
    }

    fn is_at(&self, keyword: &str) -> bool {
        let is_whole = |after: &str| keyword == ")" || after.chars().next().is_none_or(is_separator);
        self.rest.strip_prefix(keyword).is_some_and(is_whole)
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.is_at(keyword) && self.eat(keyword)
    }

    fn skip_blanks(&mut self) {
        while self.eat_any(&[" ", "\t", "\\\n"]) {}
        if self.rest.starts_with('#') {
            self.take_while(|c| c != '\n');
        }
    }

    fn skip_lines(&mut self) {
        self.skip_blanks();
        while self.eat("\n") {
            if let Some((after, lines)) = self.documents.take().filter(|(after, _)| after.len() <= self.rest.len()) {
                (self.rest, self.line) = (after, self.line + lines);
            }
            self.skip_blanks();
        }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += 1;
        let parsed = if self.depth > DEEPEST { Err(Unparsed(self.line)) } else { parse(self) };
        self.depth -= 1;
        parsed
    }

    fn script(&mut self, end: &str) -> Parsed<Script> {
        let mut script = Script::new();
        self.pipelines(end, &mut script).map(|()| script)
    }

    /// Up to and with the keyword `end`, or to the end of the source if that is empty.
    fn pipelines(&mut self, end: &str, script: &mut Script) -> Parsed<()> {
        let mut wants_pattern = end == "esac";
        loop {
            self.skip_lines();
            if if end.is_empty() { self.rest.is_empty() } else { self.eat_keyword(end) } {
                return Ok(());
            }
            if std::mem::take(&mut wants_pattern) {
                self.eat("(");
                script.push(vec![Command { assignments: self.loose_words(")", "")?, ..Command::default() }]);
            } else if end == "esac" && self.eat_any(&[";;&", ";;", ";&"]) {
                wants_pattern = true;
            } else if !["then", "elif", "else", "do", "!"].iter().any(|keyword| self.eat_keyword(keyword))
                && (self.rest.starts_with("&>") || !self.eat_any(&["&&", "||", ";", "&"]))
            {
                script.push(self.nested(Self::pipeline)?);
            }
        }
    }

    fn pipeline(&mut self) -> Parsed<Vec<Command>> {
        let mut commands = vec![self.command()?];
        while !self.rest.starts_with("||") && self.eat_any(&["|&", "|"]) {
            self.skip_lines();
            commands.push(self.command()?);
        }
        Ok(commands)
    }

    fn command(&mut self) -> Parsed<Command> {
        let (mut command, before) = (Command { line: self.line, ..Command::default() }, self.rest.len());
        self.compound(&mut command)?;
        loop {
            self.skip_blanks();
            if let Some(redirection) = self.redirection()? {
                command.redirections.push(redirection);
            } else if self.is_at_word() && command.body.is_empty() {
                self.word_or_assignment(&mut command)?;
            } else if let [name] = &command.words[..]
                && let [Part::Text(name)] = &name[..]
                && self.eat_any(&["()", "( )"])
            {
                return self.function(name.clone());
            } else {
                return if self.rest.len() < before { Ok(command) } else { Err(Unparsed(self.line)) };
            }
        }
    }

    fn compound(&mut self, command: &mut Command) -> Parsed<()> {
        let groups = [("{", "}"), ("if", "fi"), ("while", "done"), ("until", "done")];
        if self.eat("((") {
            command.assignments = self.loose_words("))", "")?;
        } else if self.eat_keyword("[[") {
            command.assignments = self.loose_words("]]", "")?;
        } else if self.eat("(") {
            command.body = self.script(")")?;
        } else if let Some((_, end)) = groups.into_iter().find(|(start, _)| self.eat_keyword(start)) {
            command.body = self.script(end)?;
        } else if self.eat_keyword("case") {
            command.assignments = self.loose_words("in", "")?;
            command.body = self.script("esac")?;
        } else if self.eat_keyword("for") || self.eat_keyword("select") {
            self.skip_blanks();
            let variable = self.take_while(is_name);
            command.assignments = self.loose_words("do", variable)?;
            command.body = self.script("done")?;
        } else if self.eat_keyword("function") {
            self.skip_blanks();
            let name = self.take_while(|c| !is_separator(c)).to_owned();
            self.skip_blanks();
            self.eat("()");
            *command = self.function(name)?;
        }
        Ok(())
    }

    fn function(&mut self, name: String) -> Parsed<Command> {
        self.skip_lines();
        Ok(Command { function: Some(name), body: vec![vec![self.nested(Self::command)?]], ..Command::default() })
    }

    /// Words that are not run, up to and with `end`, each as a value of `variable`: a test, a pattern, a sum or a list.
    fn loose_words(&mut self, end: &str, variable: &str) -> Parsed<Vec<(String, Word)>> {
        let (mut words, mut open) = (Vec::new(), 0_usize);
        loop {
            self.skip_lines();
            if open == 0 && if end == "))" { self.eat(end) } else { self.eat_keyword(end) } {
                return Ok(words);
            } else if self.is_at_word() {
                words.push((variable.to_owned(), self.word()?));
            } else {
                open = match self.take_char()? {
                    "(" => open + 1,
                    ")" => open.saturating_sub(1),
                    _ => open,
                };
            }
        }
    }

    fn is_at_word(&self) -> bool {
        self.rest.starts_with(|c| !is_separator(c)) || self.rest.starts_with("<(") || self.rest.starts_with(">(")
    }

    fn word_or_assignment(&mut self, command: &mut Command) -> Parsed<()> {
        let declarers = ["export", "local", "declare", "readonly", "typeset", "env", "sudo"];
        let may_assign = command.words.first().is_none_or(
            |first| matches!(&first[..], [Part::Text(first)] if command.words.len() < 4 && declarers.contains(&&**first)),
        );
        let name = &self.rest[..self.rest.find(|c| !is_name(c)).unwrap_or(self.rest.len())];
        if !may_assign || name.is_empty() || !self.eat_any(&[&format!("{name}="), &format!("{name}+=")]) {
            command.words.push(self.word()?);
        } else if self.eat("(") {
            command.assignments.extend(self.loose_words(")", name)?);
        } else {
            command.assignments.push((name.to_owned(), self.word()?));
        }
        Ok(())
    }

    fn redirection(&mut self) -> Parsed<Option<(Redirection, Word)>> {
        let after = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let operators = ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];
        let is_substitution = after.starts_with("<(") || after.starts_with(">(");
        let Some(operator) = operators.into_iter().find(|operator| after.starts_with(operator) && !is_substitution)
        else {
            return Ok(None);
        };
        self.take(self.rest.len() - after.len() + operator.len());
        self.skip_blanks();
        let (before, word) = (self.rest, self.word()?);
        Ok(Some(match operator {
            "<<" | "<<-" => (Redirection::Here, self.document(&before[..before.len() - self.rest.len()])?),
            "<<<" => (Redirection::Here, word),
            _ if operator.starts_with('<') => (Redirection::From, word),
            _ => (Redirection::To, word),
        }))
    }

    /// Reads ahead, to the here-document that ends at `written`.
    fn document(&mut self, written: &str) -> Parsed<Word> {
        let next_line = || (self.rest.split_once('\n').map_or("", |(_, after)| after), 0);
        let ((start, passed), end) = (self.documents.unwrap_or_else(next_line), written.replace(['\'', '"', '\\'], ""));
        let lines = start.split_inclusive('\n').take_while(|line| line.trim_matches(['\t', '\n']) != end);
        let (length, count) = lines.fold((0, 0), |(length, count), line| (length + line.len(), count + 1));
        let (text, after) = start.split_at(length);
        self.documents = Some((after.split_once('\n').map_or("", |(_, after)| after), passed + count + 1));
        if end != written {
            return Ok(vec![Part::Text(text.to_owned())]);
        }
        let mut inner = Self { rest: text, line: self.line + passed + 1, depth: self.depth, documents: None };
        let mut word = Word::new();
        while !inner.rest.is_empty() {
            inner.piece(&mut word)?;
        }
        Ok(word)
    }

    fn word(&mut self) -> Parsed<Word> {
        let mut word = Word::new();
        while self.is_at_word() {
            if self.eat_any(&["<(", ">("]) {
                word.push(Part::Output(self.nested(|parser| parser.script(")"))?));
            } else if self.eat("'") {
                push_text(&mut word, self.take_while(|c| c != '\''));
                self.take_char()?;
            } else if self.eat("$'") {
                self.escaped(&mut word)?;
            } else if self.eat("\"") {
                self.pieces(&mut word, "\"")?;
            } else if self.eat("\\") {
                push_text(&mut word, self.take_char()?.trim_start_matches('\n'));
            } else {
                self.piece(&mut word)?;
            }
        }
        Ok(word)
    }

    fn pieces(&mut self, word: &mut Word, end: &str) -> Parsed<()> {
        while !self.eat(end) {
            self.piece(word)?;
        }
        Ok(())
    }

    /// One character or expansion, as between double quotes.
    fn piece(&mut self, word: &mut Word) -> Parsed<()> {
        let starts_variable = |after: &str| after.starts_with(|c| is_name(c) || "@*#?!$".contains(c));
        if self.eat("$((") {
            word.extend(self.nested(|parser| parser.loose_words("))", ""))?.into_iter().flat_map(|(_, word)| word));
        } else if self.eat("$(") {
            word.push(Part::Output(self.nested(|parser| parser.script(")"))?));
        } else if self.eat("${") {
            word.push(Part::Variable(self.take_while(is_name).to_owned()));
            self.eat_any(&[":-", ":="]);
            self.nested(|parser| parser.pieces(word, "}"))?;
        } else if self.rest.strip_prefix('$').is_some_and(starts_variable) {
            self.take(1);
            let name = if self.rest.starts_with(is_name) { self.take_while(is_name) } else { self.take(1) };
            word.push(Part::Variable(name.to_owned()));
        } else if self.eat("`") {
            let (line, mut inside) = (self.line, String::new());
            while !self.eat("`") {
                self.unescape(&['`', '$', '\\']);
                inside += self.take_char()?;
            }
            word.push(Part::Output(Parser { rest: &inside, line, depth: self.depth + 1, documents: None }.script("")?));
        } else if !self.eat("\\\n") {
            self.unescape(&['"', '$', '`', '\\', '}']);
            push_text(word, self.take_char()?);
        }
        Ok(())
    }

    /// The inside of `$'…'`, where a name can be spelt in hex or octal.
    fn escaped(&mut self, word: &mut Word) -> Parsed<()> {
        while !self.eat("'") {
            let is_escape = self.eat("\\");
            let (radix, most) = if is_escape && self.eat("x") { (16, 2) } else { (8, 3) };
            let digits = self.rest.chars().take(most).take_while(|c| is_escape && c.is_digit(radix)).count();
            match u8::from_str_radix(self.take(digits), radix) {
                Ok(code) => push_text(word, char::from(code).encode_utf8(&mut [0; 4])),
                Err(_) if is_escape && self.eat("n") => push_text(word, "\n"),
                Err(_) => push_text(word, self.take_char()?),
            }
        }
        Ok(())
    }
}
