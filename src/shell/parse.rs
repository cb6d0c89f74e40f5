//! Splits a shell command line into its simple commands. It never fails, since agents write bash, zsh and mistakes,
//! and it expands nothing.

use serde::{Deserialize, Serialize};

use crate::support::text::head;

/// Substitutions nested deeper than this are read as plain words.
pub const MAX_DEPTH: usize = 16;
const MAX_CHOICES: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Word {
    /// Without quotes and escapes.
    pub text: String,
    /// As written.
    pub raw: String,
    /// Where it starts in the line, unless it is inside a substitution.
    pub at: usize,
}

/// What follows a command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Link {
    #[default]
    Then,
    And,
    Or,
    Pipe,
    Background,
}

impl Link {
    pub fn sign(self) -> &'static str {
        match self {
            Self::Then => "; ",
            Self::And => " && ",
            Self::Or => " || ",
            Self::Pipe => " | ",
            Self::Background => " & ",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Command {
    pub words: Vec<Word>,
    /// Files that its output goes to, each with whether it appends.
    pub writes: Vec<(String, bool)>,
    /// Some of its output goes to `/dev/null`.
    pub discards: bool,
    /// It has `2>&1`.
    pub merges_errors: bool,
    /// A here-document or here-string.
    pub input: Option<String>,
    pub link: Link,
    /// Inside `$(…)`, so that its output and status are not the line's.
    pub substituted: bool,
    /// `name() {`, which runs nothing.
    pub defines: bool,
    /// What is nested in it was not read.
    pub is_too_deep: bool,
    /// How many subshells begin before it, and end after it.
    pub opens: usize,
    pub closes: usize,
}

impl Command {
    /// The words after the program, as the shell passes them.
    pub fn args(&self) -> impl Iterator<Item = &str> {
        self.words.iter().skip(1).map(|word| word.text.as_str())
    }
}

pub fn commands(source: &str) -> Vec<Command> {
    let mut parser =
        Parser { length: source.len(), rest: source, commands: Vec::new(), documents: Vec::new(), depth: 0, opened: 0 };
    parser.list(None);
    parser.commands
}

/// Quoted, if the shell would not take it as it is.
pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:=+@,".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// What the shell makes of `a{b,c}`.
pub fn brace_choices(word: &str) -> Vec<String> {
    let mut words = vec![word.to_owned()];
    for _ in 0..4 {
        let expand = |word: &String| {
            let open = word.rmatch_indices('{').map(|(at, _)| at).find(|&at| !word[..at].ends_with('$'))?;
            let (list, end) = word[open + 1..].split_once('}').filter(|(list, _)| list.contains(','))?;
            Some(list.split(',').take(MAX_CHOICES).map(|choice| [&word[..open], choice, end].concat()).collect())
        };
        words = words.iter().flat_map(|word| expand(word).unwrap_or(vec![word.clone()])).take(MAX_CHOICES).collect();
    }
    words
}

const KEYWORDS: &[&str] = &["if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "{", "}", "!"];

struct Parser<'a> {
    length: usize,
    rest: &'a str,
    commands: Vec<Command>,
    /// Here-documents that start at the next line: the delimiter, and the command that reads it.
    documents: Vec<(Word, Option<usize>)>,
    depth: usize,
    /// Subshells that have begun since the last command.
    opened: usize,
}

impl Parser<'_> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\r") || self.eat("\\\n") || self.eat("\\\r\n") {}
    }

    fn list(&mut self, closer: Option<char>) {
        let mut command = Command::default();
        let mut subshells = 0_usize;
        let documents = self.documents.len();
        let mut follows_a_link = true;
        loop {
            self.skip_blanks();
            let Some(c) = self.rest.chars().next() else { break };
            let is_first = std::mem::take(&mut follows_a_link);
            let in_test = command.words.first().is_some_and(|word| word.raw == "[[")
                && command.words.last().is_some_and(|word| word.raw != "]]");
            if Some(c) == closer && (c == '`' || subshells == 0) {
                self.next();
                break;
            } else if c == '#' {
                self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
            } else if in_test && "&|<>()".contains(c) {
                self.next();
            } else if is_first && self.rest.starts_with("& ") {
                // PowerShell's way to run a quoted path.
                command.words.push(Word { text: "&".into(), raw: "&".into(), at: self.length - self.rest.len() });
                self.next();
            } else if self.redirection(&mut command) {
            } else if let Some(link) = self.link() {
                follows_a_link = true;
                self.finish(std::mem::take(&mut command), link, documents);
                if c == '\n' {
                    self.read_documents();
                }
            } else if !self.is_expression(command.words.first().map_or("", |word| &word.raw)) && self.eat("(") {
                self.skip_blanks();
                command.defines = self.eat(")");
                let opens = usize::from(!command.defines);
                self.finish(std::mem::take(&mut command), Link::Then, documents);
                (subshells, self.opened) = (subshells + opens, self.opened + opens);
            } else if self.eat(")") {
                self.finish(std::mem::take(&mut command), Link::Then, documents);
                self.commands.last_mut().into_iter().for_each(|last| last.closes += subshells.min(1));
                subshells = subshells.saturating_sub(1);
            } else {
                let word = self.word(closer, command.words.first().map_or("", |word| &word.raw));
                if !(command.words.is_empty() && KEYWORDS.contains(&word.raw.as_str())) {
                    command.words.push(word);
                }
            }
        }
        self.finish(command, Link::Then, documents);
    }

    fn link(&mut self) -> Option<Link> {
        use Link::*;
        let links = [("&&", And), ("||", Or), ("|&", Pipe), ("|", Pipe), ("&", Background), (";", Then), ("\n", Then)];
        links.into_iter().find(|(sign, _)| self.eat(sign)).map(|(_, link)| link)
    }

    /// `documents` is how many here-documents were waiting when this list began.
    fn finish(&mut self, mut command: Command, link: Link, documents: usize) {
        if command.words.first().is_some_and(|word| matches!(word.raw.as_str(), "for" | "case" | "select")) {
            command.words.clear();
        }
        if command.words.is_empty() && command.writes.is_empty() {
            // What follows `)`, `}` or `done` applies to the command before it.
            if let Some(last) = self.commands.last_mut().filter(|_| link != Link::Then) {
                last.link = link;
            }
            return;
        }
        let waiting = self.documents.iter_mut().skip(documents).rev().take_while(|(_, owner)| owner.is_none());
        waiting.for_each(|(_, owner)| *owner = Some(self.commands.len()));
        self.commands.push(Command {
            link,
            substituted: self.depth > 0,
            is_too_deep: self.depth >= MAX_DEPTH,
            opens: std::mem::take(&mut self.opened),
            ..command
        });
    }

    fn redirection(&mut self, command: &mut Command) -> bool {
        let after_number = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let signs = ["<<<", "<<-", "<<", "&>>", "&>", ">>", ">&", ">|", "<&", "<>", ">", "<"];
        let Some(sign) = signs.into_iter().find(|sign| after_number.starts_with(sign)) else { return false };
        if sign.len() == 1 && after_number[1..].starts_with('(') {
            return false;
        }
        command.merges_errors |= self.rest.starts_with("2>&1");
        self.rest = &after_number[sign.len()..];
        self.skip_blanks();
        let target = self.word(None, "");
        match sign {
            "<<<" => command.input = Some(target.text),
            "<<" | "<<-" => self.documents.push((target, None)),
            "<" | "<&" | "<>" | ">&" => {}
            _ if matches!(target.text.as_str(), "/dev/null" | "$null") => command.discards = true,
            _ => command.writes.push((target.text, sign.ends_with(">>"))),
        }
        true
    }

    fn read_documents(&mut self) {
        for (delimiter, owner) in std::mem::take(&mut self.documents) {
            let lines = self.rest.split_inclusive('\n').take_while(|line| line.trim() != delimiter.text);
            let (body, after) = self.rest.split_at(lines.map(str::len).sum());
            if delimiter.raw == delimiter.text && self.depth < MAX_DEPTH {
                // Substitutions in the body of an unquoted here-document do run.
                self.rest = body;
                self.quoted(None, &mut String::new());
            }
            self.rest = after.split_once('\n').map_or("", |(_, rest)| rest);
            if let Some(command) = owner.and_then(|owner| self.commands.get_mut(owner)) {
                command.input = Some(body.to_owned());
            }
        }
    }

    /// Whether a `(` is next that PowerShell reads as part of an expression: after a cmdlet or a static method, or with an
    /// operator or a member behind it. No Unix shell takes those.
    fn is_expression(&self, program: &str) -> bool {
        let is_cmdlet = program
            .split_once('-')
            .is_some_and(|(verb, noun)| [verb, noun].iter().all(|part| part.starts_with(char::is_uppercase)));
        let goes_on = |(_, after): (&str, &str)| {
            after
                .strip_prefix(" -")
                .or(after.strip_prefix('.'))
                .is_some_and(|name| name.starts_with(char::is_alphabetic))
        };
        self.rest.starts_with('(')
            && self.depth < MAX_DEPTH
            && (is_cmdlet
                || program.contains("]::")
                || program.starts_with('(')
                || head(self.rest, 200).split_once(')').is_some_and(goes_on))
    }

    /// `program` is the first word of its command, if it has one yet.
    fn word(&mut self, closer: Option<char>, program: &str) -> Word {
        let start = self.rest;
        let mut text = String::new();
        while let Some(c) = self.rest.chars().next().filter(|&c| Some(c) != closer) {
            if self.substitution(&["$(", "<(", ">(", "`"], &mut text) {
                continue;
            }
            let own = head(&start[..start.len() - self.rest.len()], 80);
            if c == '('
                && self.is_expression(if program.is_empty() { own } else { program })
                && self.substitution(&["("], &mut text)
            {
                continue;
            }
            // `app/(shop)/page.tsx` is one word, whether or not the shell takes it.
            let group = (c == '(' && text.ends_with('/'))
                .then(|| head(self.rest, 80).split_once(')'))
                .flatten()
                .filter(|(name, _)| !name.contains(|c: char| c.is_whitespace() || "$`;&|".contains(c)));
            if let Some((name, _)) = group {
                text.extend([name, ")"]);
                self.rest = &self.rest[name.len() + 1..];
                continue;
            }
            let too_deep = text.is_empty() && (self.rest.starts_with("<(") || self.rest.starts_with(">("));
            if " \t\r\n;&|()<>".contains(c) && !too_deep {
                break;
            }
            self.next();
            match c {
                '\\' => text.extend(self.next().filter(|&c| c != '\n')),
                '"' => self.quoted(Some('"'), &mut text),
                '\'' => text.push_str(self.until('\'')),
                '$' if self.eat("'") => self.escaped(&mut text),
                '$' if self.eat("{") => text.extend(["${", self.until('}'), "}"]),
                c => text.push(c),
            }
        }
        Word { text, raw: start[..start.len() - self.rest.len()].to_owned(), at: self.length - start.len() }
    }

    fn until(&mut self, end: char) -> &str {
        let (inside, rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        self.rest = rest;
        inside
    }

    /// The inside of `$'…'`.
    fn escaped(&mut self, text: &mut String) {
        while let Some(c) = self.next().filter(|&c| c != '\'') {
            text.extend(if c == '\\' { self.next().map(|c| if c == 'n' { '\n' } else { c }) } else { Some(c) });
        }
    }

    fn quoted(&mut self, end: Option<char>, text: &mut String) {
        loop {
            if self.substitution(&["$(", "`"], text) {
                continue;
            }
            match self.next() {
                c if c == end || c.is_none() => return,
                Some('\\') if self.rest.starts_with(['"', '\\', '$', '`']) => text.extend(self.next()),
                c => text.extend(c),
            }
        }
    }

    fn substitution(&mut self, openers: &[&str], text: &mut String) -> bool {
        if self.depth >= MAX_DEPTH || !self.rest.starts_with(['$', '<', '>', '`', '(']) {
            return false;
        }
        if self.eat("$((") {
            self.until(')');
            self.eat(")");
        } else if let Some(opener) = openers.iter().find(|opener| self.eat(opener)) {
            self.depth += 1;
            self.list(Some(if *opener == "`" { '`' } else { ')' }));
            self.depth -= 1;
        } else {
            return false;
        }
        text.push_str("$(…)");
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn programs(source: &str) -> Vec<String> {
        commands(source).iter().filter_map(|command| Some(command.words.first()?.text.clone())).collect()
    }

    #[test]
    fn finds_commands_and_leaves_prose_alone() {
        for (source, expected) in [
            ("cd a && make 2>&1 | tail -5; echo done # rm x", "cd make tail echo"),
            ("git commit -m \"$(cat <<'EOF'\nrm -rf (it's) x\nEOF\n)\" && git push", "cat git git"),
            ("cat <<EOF > f && ls\nrm `date`\nEOF\npwd", "cat ls date pwd"),
            ("for f in a b; do wc $f; done | sort", "wc sort"),
            ("if [[ -f a && ( 1 < 2 ) ]]; then (make); fi", "[[ make"),
            ("diff <(sort a) b; echo $((1 << 2)) 'a; b'", "sort diff echo"),
            ("cat app/(shop)/[id]/page.tsx; cd a/ && (ls)", "cat cd ls"),
            ("cd a; & './b c.exe' -x; (make) & ls", "cd & make ls"),
            ("(Get-Content a) -replace 'b', 'c' | Set-Content (pwd)", "Get-Content $(…) pwd Set-Content"),
            ("echo \"never closed", "echo"),
        ] {
            assert_eq!(programs(source).join(" "), expected, "{source}");
        }
    }

    #[test]
    fn keeps_documents_targets_and_links() {
        let commands = super::commands("cat > 'a b.py' <<'EOF'\nprint(1)\nEOF\n(make) | tail 2>/dev/null");
        assert_eq!(commands[0].writes, [("a b.py".to_owned(), false)]);
        assert_eq!(commands[0].input.as_deref(), Some("print(1)\n"));
        assert_eq!(commands[1].link, Link::Pipe);
        assert!(commands[2].writes.is_empty());
    }

    #[test]
    fn deep_nesting_ends() {
        for opener in ["$(", "<(", "\"$(", "`", "(", "Get-A (", "<<a\n$("] {
            assert!(commands(&format!("x {}", opener.repeat(50_000))).iter().any(|command| !command.words.is_empty()));
        }
    }
}
