//! Lua's whole grammar, and as much of its meaning as joins strings.

use std::collections::HashMap;

use super::{DEEPEST, Facts, Fault, Own, take_char, take_number};

/// A string, if that is known.
type Value = Option<String>;
type Read<T = ()> = Result<T, Fault>;

#[rustfmt::skip]
const KEYWORDS: [&str; 21] = [
    "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "if", "in", "local", "nil", "not", "or",
    "repeat", "return", "then", "true", "until", "while",
];
/// The longer first.
#[rustfmt::skip]
const SIGNS: [&str; 33] = [
    "...", "..", "==", "~=", "<=", ">=", "//", "::", "<<", ">>", "+", "-", "*", "/", "%", "^", "#", "&", "~", "|", "<", ">", "=",
    "(", ")", "{", "}", "[", "]", ";", ":", ",", ".",
];
#[rustfmt::skip]
const OPERATORS: [&str; 18] = ["+", "-", "*", "/", "//", "%", "^", "&", "~", "|", "<<", ">>", "==", "~=", "<", "<=", ">", ">="];

#[derive(Clone, Debug, PartialEq)]
enum Token<'a> {
    Name(&'a str),
    /// A keyword too.
    Sign(&'a str),
    Text(String),
    End,
}

pub fn read(own: Own, text: &str) -> Read<Facts> {
    let mut reader = Reader {
        own,
        text,
        rest: text,
        token: Token::End,
        depth: 0,
        variables: HashMap::new(),
        facts: Facts::default(),
    };
    reader.advance()?;
    reader.block()?;
    match reader.token {
        Token::End => Ok(reader.facts),
        _ => reader.expected("a statement"),
    }
}

struct Reader<'a> {
    own: Own<'a>,
    text: &'a str,
    /// After the token.
    rest: &'a str,
    token: Token<'a>,
    depth: usize,
    variables: HashMap<String, Value>,
    facts: Facts,
}

/// What follows the backslash in `\195` or `\xc3`.
fn take_byte(rest: &mut &str) -> Option<u8> {
    let number = match rest.strip_prefix('x') {
        Some(digits) => {
            *rest = digits;
            take_number(rest, 16, 2)
        }
        None => take_number(rest, 10, 3),
    };
    number?.try_into().ok()
}

/// What follows any other backslash.
fn escaped(rest: &mut &str) -> Option<char> {
    match take_char(rest)? {
        'z' => {
            *rest = rest.trim_ascii_start();
            None
        }
        'u' => {
            *rest = rest.strip_prefix('{')?;
            let code = take_number(rest, 16, 8)?;
            *rest = rest.strip_prefix('}')?;
            char::from_u32(code)
        }
        'n' | 'r' | 't' => Some(' '),
        c => Some(c),
    }
}

/// The tokens.
impl<'a> Reader<'a> {
    fn fault<T>(&self, cause: impl Into<String>) -> Read<T> {
        let before = self.text[..self.text.len() - self.rest.len()].trim_end();
        Err(Fault {
            line: before.matches('\n').count() + 1,
            cause: cause.into(),
        })
    }

    fn expected<T>(&self, what: &str) -> Read<T> {
        self.fault(match &self.token {
            Token::Name(word) | Token::Sign(word) => format!("{what} should come before `{word}`"),
            Token::Text(_) => format!("{what} should come before this value"),
            Token::End => format!("{what} is missing at the end of the file"),
        })
    }

    /// Returns the token that it leaves.
    fn advance(&mut self) -> Read<Token<'a>> {
        self.rest = self.rest.trim_ascii_start();
        while let Some(comment) = self.rest.strip_prefix("--") {
            self.rest = comment;
            if self.long_text()?.is_none() {
                self.rest = &comment[comment.find('\n').unwrap_or(comment.len())..];
            }
            self.rest = self.rest.trim_ascii_start();
        }
        let next = self.next_token()?;
        Ok(std::mem::replace(&mut self.token, next))
    }

    fn next_token(&mut self) -> Read<Token<'a>> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let is_number = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        let rest = self.rest;
        let mut take = |length: Option<usize>| {
            let (taken, after) = rest.split_at(length.unwrap_or(rest.len()));
            self.rest = after;
            taken
        };
        Ok(match rest.chars().next() {
            None => Token::End,
            Some(quote @ ('"' | '\'')) => Token::Text(self.quoted_text(quote)?),
            Some(_) if is_number(rest.strip_prefix('.').unwrap_or(rest)) => {
                Token::Text(take(rest.find(|c| !is_word(c) && c != '.')).to_owned())
            }
            Some(c) if is_word(c) => match take(rest.find(|c| !is_word(c))) {
                word if KEYWORDS.contains(&word) => Token::Sign(word),
                word => Token::Name(word),
            },
            Some(c) => match (
                self.long_text()?,
                SIGNS.iter().find(|s| rest.starts_with(*s)),
            ) {
                (Some(text), _) => Token::Text(text.to_owned()),
                (None, Some(sign)) => {
                    self.rest = &rest[sign.len()..];
                    Token::Sign(sign)
                }
                (None, None) => {
                    self.rest = &rest[c.len_utf8()..];
                    return self.fault(format!("{c:?} is not part of Lua"));
                }
            },
        })
    }

    /// Such as `[==[text]==]`.
    fn long_text(&mut self) -> Read<Option<&'a str>> {
        let Some(after) = self.rest.strip_prefix('[') else {
            return Ok(None);
        };
        let level = &after[..after.len() - after.trim_start_matches('=').len()];
        let Some(inside) = after[level.len()..].strip_prefix('[') else {
            return Ok(None);
        };
        self.rest = inside;
        let Some((text, rest)) = inside.split_once(&format!("]{level}]")) else {
            return self.fault(format!("[{level}[ is never closed"));
        };
        self.rest = rest;
        Ok(Some(text))
    }

    fn quoted_text(&mut self, quote: char) -> Read<String> {
        self.rest = &self.rest[1..];
        // An escape may be one byte of a character.
        let (mut bytes, mut rest) = (Vec::new(), self.rest);
        loop {
            let c = match take_char(&mut rest) {
                None | Some('\n') => return self.fault("a string is not closed on its line"),
                Some(c) if c == quote => break,
                Some('\\') => {
                    if let Some(byte) = take_byte(&mut rest) {
                        bytes.push(byte);
                        continue;
                    }
                    escaped(&mut rest)
                }
                plain => plain,
            };
            if let Some(c) = c {
                bytes.extend(c.encode_utf8(&mut [0; 4]).bytes());
            }
        }
        self.rest = rest;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn take(&mut self, sign: &str) -> Read<bool> {
        let is_next = self.token == Token::Sign(sign);
        is_next.then(|| self.advance()).transpose().map(|_| is_next)
    }

    fn expect(&mut self, sign: &str) -> Read {
        match self.take(sign)? {
            true => Ok(()),
            false => self.expected(&format!("`{sign}`")),
        }
    }

    fn name(&mut self) -> Read<&'a str> {
        match self.token {
            Token::Name(name) => self.advance().map(|_| name),
            _ => self.expected("a name"),
        }
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Read<T>) -> Read<T> {
        if self.depth == DEEPEST {
            return self.fault("this is nested too deeply");
        }
        self.depth += 1;
        read(self).inspect(|_| self.depth -= 1)
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Read<T>) -> Read<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take(",")? {
            items.push(item(self)?);
        }
        Ok(items)
    }
}

/// What a name and its suffixes come to.
enum Chain {
    /// Such as `root` or `os.getenv`.
    Place(String),
    Call(Value),
    Other(Value),
}

/// The grammar.
impl Reader<'_> {
    fn ends_block(&self) -> bool {
        use Token::{End, Sign};
        matches!(self.token, End | Sign("end" | "else" | "elseif" | "until"))
    }

    fn block(&mut self) -> Read {
        while !self.ends_block() {
            self.nested(Self::statement)?;
        }
        Ok(())
    }

    fn body(&mut self, opening: &str) -> Read {
        self.expect(opening)?;
        self.block()?;
        self.expect("end")
    }

    fn statement(&mut self) -> Read {
        let sign = match self.token {
            Token::Sign("do") => return self.body("do"),
            Token::Name("goto") => return self.advance().and_then(|_| self.name()).map(drop),
            Token::Sign(
                sign @ (";" | "break" | "::" | "if" | "while" | "for" | "repeat" | "function"
                | "local" | "return"),
            ) => sign,
            _ => return self.call_or_assignment(),
        };
        self.advance()?;
        match sign {
            "::" => self.name().and_then(|_| self.expect("::")),
            "if" => self.branches(),
            "while" => self.expression().and_then(|_| self.body("do")),
            "for" => {
                let names = self.list(Self::name)?;
                self.assign(names.into_iter().map(str::to_owned), Vec::new());
                if !self.take("=")? {
                    self.expect("in")?;
                }
                self.list(Self::expression).and_then(|_| self.body("do"))
            }
            "repeat" => {
                self.block().and_then(|()| self.expect("until"))?;
                self.expression().map(drop)
            }
            "local" if !self.take("function")? => self.locals(),
            "local" | "function" => {
                self.name()?;
                while self.take(".")? || self.take(":")? {
                    self.name()?;
                }
                self.function()
            }
            "return" if !self.ends_block() && self.token != Token::Sign(";") => {
                self.list(Self::expression).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn branches(&mut self) -> Read {
        loop {
            self.expression().and_then(|_| self.expect("then"))?;
            self.block()?;
            if !self.take("elseif")? {
                break;
            }
        }
        if self.take("else")? {
            self.block()?;
        }
        self.expect("end")
    }

    fn locals(&mut self) -> Read {
        let names = self.list(|reader| {
            let name = reader.name()?;
            if reader.take("<")? {
                reader.name().and_then(|_| reader.expect(">"))?;
            }
            Ok(name.to_owned())
        })?;
        let values = self.take("=")?.then(|| self.list(Self::expression));
        self.assign(names, values.transpose()?.unwrap_or_default());
        Ok(())
    }

    fn call_or_assignment(&mut self) -> Read {
        let targets = self.list(Self::chain)?;
        if matches!(targets[..], [Chain::Call(_)]) {
            return Ok(());
        }
        self.expect("=")?;
        let name = |target| match target {
            Chain::Place(name) => name,
            _ => String::new(),
        };
        let values = self.list(Self::expression)?;
        self.assign(targets.into_iter().map(name), values);
        Ok(())
    }

    fn assign(&mut self, names: impl IntoIterator<Item = String>, values: Vec<Value>) {
        let values = values.into_iter().chain(std::iter::repeat(None));
        self.variables.extend(names.into_iter().zip(values));
    }

    fn function(&mut self) -> Read {
        self.expect("(")?;
        if self.token != Token::Sign(")") {
            self.list(|reader| Ok(reader.take("...")? || reader.name().is_ok()))?;
        }
        self.body(")")
    }

    /// Of `a or b`, the first that is known, and of `a and b` the second.
    fn expression(&mut self) -> Read<Value> {
        let (mut earlier, mut value) = (None, self.nested(Self::operand)?);
        loop {
            let operator = match self.token {
                Token::Sign(sign @ ("or" | "and" | "..")) => sign,
                Token::Sign(sign) if OPERATORS.contains(&sign) => sign,
                _ => return Ok(earlier.or(value)),
            };
            self.advance()?;
            let next = self.nested(Self::operand)?;
            match operator {
                "or" => (earlier, value) = (earlier.or(value), next),
                "and" => value = next,
                ".." => value = self.facts.joined([&value, &next], ""),
                _ => value = None,
            }
        }
    }

    fn operand(&mut self) -> Read<Value> {
        match self.token {
            Token::Text(_) => self.literal(),
            Token::Sign("nil" | "true" | "false" | "...") => self.advance().map(|_| None),
            Token::Sign("not" | "-" | "#" | "~") => {
                self.advance()?;
                self.nested(Self::operand).map(|_| None)
            }
            Token::Sign("function") => self.advance().and_then(|_| self.function()).map(|()| None),
            Token::Sign("{") => self.table().map(|_| None),
            _ => self.chain().map(|chain| self.value_of(chain)),
        }
    }

    fn literal(&mut self) -> Read<Value> {
        Ok(match self.advance()? {
            Token::Text(text) => Some(text),
            _ => None,
        })
    }

    fn value_of(&self, chain: Chain) -> Value {
        match chain {
            Chain::Place(name) => self.facts.copy(self.variables.get(&name)?.as_ref()?),
            Chain::Call(value) | Chain::Other(value) => value,
        }
    }

    /// Its items that have no key.
    fn table(&mut self) -> Read<Vec<Value>> {
        self.expect("{")?;
        let mut items = Vec::new();
        while self.token != Token::Sign("}") {
            let is_indexed = self.take("[")?;
            let item = self.expression()?;
            if is_indexed {
                self.expect("]")?;
            }
            match self.take("=")? {
                true => drop(self.expression()?),
                false => items.push(item),
            }
            if !(self.take(",")? || self.take(";")?) {
                break;
            }
        }
        self.expect("}").map(|()| items)
    }

    fn chain(&mut self) -> Read<Chain> {
        let mut chain = match self.token {
            Token::Name(_) => Chain::Place(self.name()?.to_owned()),
            Token::Sign("(") => {
                let value = self.advance().and_then(|_| self.expression())?;
                self.expect(")").map(|()| Chain::Other(value))?
            }
            _ => return self.expected("a value"),
        };
        loop {
            let arguments = match self.token {
                Token::Sign("." | ":") => {
                    let field = self.advance().and_then(|_| self.name())?;
                    chain = match chain {
                        Chain::Place(name) => Chain::Place(format!("{name:.200}.{field}")),
                        _ => Chain::Other(None),
                    };
                    continue;
                }
                Token::Sign("[") => {
                    self.advance().and_then(|_| self.expression())?;
                    chain = self.expect("]").map(|()| Chain::Other(None))?;
                    continue;
                }
                Token::Sign("(") => {
                    self.advance()?;
                    let has_any = self.token != Token::Sign(")");
                    let arguments = has_any.then(|| self.list(Self::expression)).transpose()?;
                    self.expect(")").map(|()| arguments.unwrap_or_default())?
                }
                Token::Sign("{") => self.table()?,
                Token::Text(_) => vec![self.literal()?],
                _ => return Ok(chain),
            };
            chain = Chain::Call(match chain {
                Chain::Place(name) => self.call(&name, &arguments),
                _ => None,
            });
        }
    }

    fn call(&mut self, name: &str, arguments: &[Value]) -> Value {
        let first = arguments.first().and_then(Option::as_deref);
        match name {
            "pathJoin" => self.facts.joined(arguments, "/"),
            "os.getenv" => self.facts.variable(first?),
            "myModuleFullName" => Some(self.own.name.to_owned()),
            "myModuleName" => Some(self.own.parts().0.to_owned()),
            "myModuleVersion" => Some(self.own.parts().1.to_owned()),
            "myFileName" => Some(self.own.file.display().to_string()),
            // Any third argument is a delimiter.
            "prepend_path" | "append_path" => {
                self.facts.note(name, arguments.get(..2)?);
                None
            }
            _ => {
                self.facts.note(name, arguments);
                None
            }
        }
    }
}
