//! Tcl's words, and the commands that module files are made of.

use std::collections::HashMap;

use super::{DEEPEST, Facts, Fault, LONGEST, LONGEST_NAME, Own, take_char, take_number};

type Read<T = ()> = Result<T, Fault>;

pub fn read(own: Own, text: &str) -> Read<Facts> {
    let file = Some(own.file.display().to_string());
    let mut reader = Reader {
        own,
        text,
        variables: HashMap::from([("ModulesCurrentModulefile".to_owned(), file)]),
        facts: Facts::default(),
    };
    reader.script(&mut &*text, Inside::default())?;
    Ok(reader.facts)
}

struct Reader<'a> {
    own: Own<'a>,
    text: &'a str,
    variables: HashMap<String, Option<String>>,
    facts: Facts,
}

#[derive(Clone, Copy, Default)]
struct Inside {
    depth: usize,
    brackets: bool,
    /// What is printed here is the module's help.
    help: bool,
}

struct Word<'a> {
    value: Option<String>,
    /// What it has in braces, which may be a script.
    body: Option<&'a str>,
}

impl<'a> Reader<'a> {
    /// `at` is any part of the file.
    fn fault<T>(&self, at: &str, cause: &str) -> Read<T> {
        let offset = at.as_ptr().addr() - self.text.as_ptr().addr();
        Err(Fault {
            line: self.text[..offset].matches('\n').count() + 1,
            cause: cause.to_owned(),
        })
    }

    /// Returns the value of its last command.
    fn script(&mut self, rest: &mut &'a str, inside: Inside) -> Read<Option<String>> {
        let (start, mut value, mut words) = (*rest, None, Vec::new());
        let deeper = Inside {
            depth: inside.depth + 1,
            ..inside
        };
        if inside.depth == DEEPEST {
            return self.fault(start, "this is nested too deeply");
        }
        loop {
            *rest = rest.trim_start_matches([' ', '\t']);
            if let Some(after) = rest.strip_prefix("\\\n") {
                *rest = after;
                continue;
            }
            match rest.chars().next() {
                // A backslash continues a comment too.
                Some('#') if words.is_empty() => {
                    while let Some('\\') = take_until(rest, ['\\', '\n']) {
                        take_char(rest);
                    }
                }
                None if inside.brackets => return self.fault(start, "[ is never closed"),
                end @ (None | Some('\n' | ';' | ']')) if end != Some(']') || inside.brackets => {
                    if !words.is_empty() {
                        value = self.command(&std::mem::take(&mut words), deeper)?;
                    }
                    *rest = rest.get(1..).unwrap_or(rest);
                    if matches!(end, None | Some(']')) {
                        return Ok(value);
                    }
                }
                _ => words.push(self.word(rest, deeper)?),
            }
        }
    }

    fn word(&mut self, rest: &mut &'a str, inside: Inside) -> Read<Word<'a>> {
        let start = *rest;
        if start.starts_with('{') {
            let (mut open, mut is_escaped) = (0, false);
            let close = start.bytes().position(|byte| {
                let counts = !std::mem::replace(&mut is_escaped, false);
                is_escaped = counts && byte == b'\\';
                open += i32::from(counts && byte == b'{') - i32::from(counts && byte == b'}');
                open == 0
            });
            let Some(close) = close else {
                return self.fault(start, "{ is never closed");
            };
            *rest = &start[close + 1..];
            let body = Some(&start[1..close]);
            let short = body.filter(|body| body.len() <= LONGEST);
            let value = short.map(|body| body.replace("\\\n", " "));
            return Ok(Word { value, body });
        }
        let is_quoted = start.starts_with('"');
        *rest = &start[usize::from(is_quoted)..];
        let ends = |c| " \t\n;".contains(c) || c == ']' && inside.brackets;
        let mut value = Some(String::new());
        loop {
            let c = match rest.chars().next() {
                None if is_quoted => return self.fault(start, "a quote is never closed"),
                Some(c) if is_quoted || !ends(c) => c,
                _ => break,
            };
            *rest = &rest[c.len_utf8()..];
            let piece = match c {
                '"' if is_quoted => break,
                '$' => self.variable(rest),
                '[' => {
                    let brackets = true;
                    self.script(rest, Inside { brackets, ..inside })?
                }
                '\\' => Some(escaped(rest).to_string()),
                c => Some(c.to_string()),
            };
            value = value
                .zip(piece)
                .map(|(text, piece)| text + &piece)
                .filter(|text| text.len() <= LONGEST);
        }
        Ok(Word { value, body: None })
    }

    /// What follows a `$`.
    fn variable(&self, rest: &mut &'a str) -> Option<String> {
        let text = *rest;
        // The search is short, since a file may have many that are never closed.
        let close = |text: &str, by| text.bytes().take(LONGEST_NAME).position(|byte| byte == by);
        let (name, after) = match text.strip_prefix('{').and_then(|name| close(name, b'}')) {
            Some(length) => (&text[1..=length], &text[length + 2..]),
            None => {
                let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
                let plain = text.strip_prefix("::").unwrap_or(text);
                let end = plain.find(|c| !is_name(c)).unwrap_or(plain.len());
                let key = (plain[end..].strip_prefix('(')).and_then(|key| close(key, b')'));
                plain.split_at(end + key.map_or(0, |length| length + 2))
            }
        };
        *rest = after;
        match name.strip_prefix("env(") {
            Some(key) => self.facts.variable(key.trim_end_matches(')')),
            None if name.is_empty() => Some("$".to_owned()),
            None => self.facts.copy(self.variables.get(name)?.as_ref()?),
        }
    }

    fn command(&mut self, words: &[Word<'a>], inside: Inside) -> Read<Option<String>> {
        let values = Vec::from_iter(words.iter().map(|word| word.value.clone()));
        let texts = Vec::from_iter(values.iter().map(|value| value.as_deref().unwrap_or("")));
        let is_option = |value: &Option<String>| value.as_ref().is_some_and(|v| v.starts_with('-'));
        let operands =
            |from| Vec::from_iter(values[from..].iter().skip_while(|v| is_option(v)).cloned());
        let mut run = |word: &Word<'a>, help| {
            let (brackets, mut body) = (false, word.body.unwrap_or(&self.text[..0]));
            self.script(
                &mut body,
                Inside {
                    brackets,
                    help,
                    ..inside
                },
            )
        };
        match texts[..] {
            ["proc", "ModulesHelp", _, _] => return run(&words[3], true),
            ["if", ..] => {
                let is_condition = |at: usize| ["if", "elseif"].contains(&texts[at - 1]);
                for at in (1..words.len()).filter(|&at| !is_condition(at)) {
                    run(&words[at], inside.help)?;
                }
            }
            ["set", name, _] => drop(self.variables.insert(name.to_owned(), values[2].clone())),
            ["file", "join", ..] => return Ok(self.facts.joined(&values[2..], "/")),
            ["file", "tail", _] => return Ok(split(&values[2]).map(|(_, tail)| tail.to_owned())),
            ["file", "dirname", _] => return Ok(split(&values[2]).map(|(up, _)| up.to_owned())),
            ["module-info", "name"] => return Ok(Some(self.own.name.to_owned())),
            ["puts", .., _] if inside.help => self.facts.note("help", &values[values.len() - 1..]),
            ["module", "use", ..] => {
                let arguments = [vec![Some("MODULEPATH".to_owned())], operands(2)].concat();
                self.facts.note("prepend_path", &arguments);
            }
            ["module-whatis", ..] => {
                let text = self.facts.joined(&values[1..], " ");
                self.facts.note("whatis", &[text]);
            }
            // In Tcl it is content with any one.
            ["prereq", _, ..] => self.facts.note("prereq", &values[1..2]),
            [name, ..] => self.facts.note(&name.replace('-', "_"), &operands(1)),
            [] => {}
        }
        Ok(None)
    }
}

fn split(path: &Option<String>) -> Option<(&str, &str)> {
    path.as_ref()?.rsplit_once('/')
}

/// Passes the first of `marks`, or else everything.
fn take_until(rest: &mut &str, marks: [char; 2]) -> Option<char> {
    *rest = &rest[rest.find(marks).unwrap_or(rest.len())..];
    take_char(rest)
}

/// What follows a backslash.
fn escaped(rest: &mut &str) -> char {
    let coded = |rest: &mut &str, most| take_number(rest, 16, most).and_then(char::from_u32);
    match take_char(rest) {
        None | Some('n' | 'r' | 't' | '\n') => ' ',
        Some('x') => coded(rest, 2).unwrap_or('x'),
        Some('u') => coded(rest, 4).unwrap_or('u'),
        Some(c) => c,
    }
}
