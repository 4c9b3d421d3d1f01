//! WGSL as words and marks, without its comments and blank space.

use std::ops::Range;

use crate::Error;

/// The bytes of a run of letters, digits and underscores, or of any one other character.
pub(crate) type Token = Range<u32>;

fn is_line_break(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_blank(c: char) -> bool {
    is_line_break(c) || matches!(c, ' ' | '\t' | '\u{200e}' | '\u{200f}' | '\u{feff}')
}

/// Outside comments, only identifiers may hold characters past ASCII.
fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !(c.is_ascii() || is_blank(c))
}

fn syntax(source: &str, at: usize, expected: &'static str) -> Error {
    let line = 1 + source[..at].matches('\n').count();
    Error::Syntax { line, expected }
}

/// The length of the block comment that `text` begins with. Such comments nest.
fn block_comment(text: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 {
        (depth, at) = match text.get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    Some(at)
}

pub(crate) fn tokenize(source: &str) -> Result<Vec<Token>, Error> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(first) = source[at..].chars().next() {
        let rest = &source[at..];
        at += if is_blank(first) {
            first.len_utf8()
        } else if rest.starts_with("//") {
            rest.find(is_line_break).unwrap_or(rest.len())
        } else if rest.starts_with("/*") {
            block_comment(rest.as_bytes())
                .ok_or_else(|| syntax(source, at, "an end to this comment"))?
        } else {
            let len = rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()).max(1);
            tokens.push(at as u32..(at + len) as u32);
            len
        };
    }
    Ok(tokens)
}

/// Reads a run of tokens from its front.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor<'a> {
    source: &'a str,
    tokens: &'a [Token],
    /// Where the last token that was read ends.
    pub(crate) offset: usize,
}

/// `@name(arguments)`.
pub(crate) struct Attribute<'a> {
    pub(crate) name: &'a str,
    pub(crate) arguments: Cursor<'a>,
    pub(crate) bytes: Range<usize>,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(source: &'a str, tokens: &'a [Token]) -> Self {
        let offset = tokens.first().map_or(0, |first| first.start as usize);
        Self {
            source,
            tokens,
            offset,
        }
    }

    /// How many tokens are left.
    pub(crate) fn len(&self) -> usize {
        self.tokens.len()
    }

    pub(crate) fn peek(&self) -> Option<&'a str> {
        { *self }.next()
    }

    /// Where the next token begins.
    fn start(&self) -> usize {
        let next = self.tokens.first();
        next.map_or(self.offset, |next| next.start as usize)
    }

    pub(crate) fn expected(&self, what: &'static str) -> Error {
        syntax(self.source, self.start(), what)
    }

    pub(crate) fn accept(&mut self, token: &str) -> bool {
        self.peek() == Some(token) && self.next().is_some()
    }

    pub(crate) fn name(&mut self) -> Result<&'a str, Error> {
        let name = self.peek().filter(|token| token.starts_with(is_in_word));
        let name = name.ok_or_else(|| self.expected("a name"))?;
        self.next();
        Ok(name)
    }

    /// Reads up to `end`, and that too.
    pub(crate) fn skip_past(&mut self, end: &'static str) -> Result<(), Error> {
        let from = *self;
        self.find(|&token| token == end)
            .map(drop)
            .ok_or_else(|| from.expected(end))
    }

    /// Reads a pair of brackets, and gives what is between them.
    pub(crate) fn between(
        &mut self,
        open: &'static str,
        close: &'static str,
    ) -> Result<Self, Error> {
        if !self.accept(open) {
            return Err(self.expected(open));
        }
        let (mut inside, mut depth) = (*self, 1);
        while depth > 0 {
            let token = self.next().ok_or_else(|| inside.expected(close))?;
            depth += i32::from(token == open) - i32::from(token == close);
        }
        inside.tokens = &inside.tokens[..inside.len() - self.len() - 1];
        Ok(inside)
    }

    pub(crate) fn attribute(&mut self) -> Result<Option<Attribute<'a>>, Error> {
        let start = self.start();
        if !self.accept("@") {
            return Ok(None);
        }
        let name = self.name()?;
        let arguments = match self.peek() {
            Some("(") => self.between("(", ")")?,
            _ => Self {
                tokens: &[],
                ..*self
            },
        };
        Ok(Some(Attribute {
            name,
            arguments,
            bytes: start..self.offset,
        }))
    }

    /// The source of all that is left, without a comma at its end.
    pub(crate) fn text(self) -> &'a str {
        let is_comma = |token: &Token| self.source.as_bytes()[token.start as usize] == b',';
        let last = self.tokens.iter().rfind(|token| !is_comma(token));
        last.map_or("", |last| &self.source[self.start()..last.end as usize])
    }
}

impl<'a> Iterator for Cursor<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let token = self.tokens.split_off_first()?;
        self.offset = token.end as usize;
        Some(&self.source[token.start as usize..self.offset])
    }
}
