//! The declarations at a shader's module scope.

use crate::error::MAX_BYTES;
use crate::{
    Error,
    tokens::{Cursor, Token, tokenize},
};

/// A WGSL module whose declarations have been found.
#[derive(Clone, Debug)]
pub struct Shader<'a> {
    pub(crate) source: &'a str,
    tokens: Vec<Token>,
    /// Sorted by name.
    pub(crate) declarations: Vec<Declaration>,
    /// The arguments of `@binding` that are plain numbers.
    bindings: Vec<u32>,
}

/// Its fields are indices of tokens.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Declaration {
    /// Its first attribute or, without any, its keyword.
    pub(crate) start: usize,
    /// The keyword of a function, a struct or an alias is the token before this.
    pub(crate) name: usize,
    /// Present if it is an entry point.
    pub(crate) stage: Option<Stage>,
}

/// The stage of an entry point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// `@compute`
    Compute,
    /// `@vertex`
    Vertex,
    /// `@fragment`
    Fragment,
}

/// The value of an integer literal.
pub(crate) fn literal(text: &str) -> Option<u32> {
    let digits = text.trim_end_matches(['u', 'i']);
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u32::from_str_radix(hex, 16).ok(),
        None => digits.parse().ok(),
    }
}

impl<'a> Shader<'a> {
    /// Finds the declarations of a shader.
    ///
    /// # Errors
    /// If the source is too long, or its declarations can't be told apart.
    pub fn parse(source: &'a str) -> Result<Self, Error> {
        if source.len() > MAX_BYTES {
            return Err(Error::TooLarge(source.len()));
        }
        let tokens = tokenize(source)?;
        let (mut declarations, mut bindings) = (Vec::new(), Vec::new());
        let mut cursor = Cursor::new(source, &tokens);
        while cursor.len() > 0 {
            let (start, mut stage) = (tokens.len() - cursor.len(), None);
            while let Some(attribute) = cursor.attribute()? {
                match attribute.name {
                    "compute" => stage = Some(Stage::Compute),
                    "vertex" => stage = Some(Stage::Vertex),
                    "fragment" => stage = Some(Stage::Fragment),
                    "binding" => bindings.extend(literal(attribute.arguments.text())),
                    _ => {}
                }
            }
            let (before, keyword) = (cursor, cursor.next().unwrap_or_default());
            match keyword {
                ";" => continue,
                "enable" | "requires" | "diagnostic" | "const_assert" => {
                    cursor.skip_past(";")?;
                    continue;
                }
                "var" if cursor.peek() == Some("<") => cursor.skip_past(">")?,
                "alias" | "const" | "fn" | "override" | "struct" | "var" => {}
                _ => return Err(before.expected("a declaration")),
            }
            declarations.push(Declaration {
                start,
                name: tokens.len() - cursor.len(),
                stage: stage.filter(|_| keyword == "fn"),
            });
            cursor.name()?;
            if matches!(keyword, "fn" | "struct") {
                while cursor.peek().is_some_and(|token| token != "{") {
                    cursor.next();
                }
                cursor.between("{", "}")?;
            } else {
                cursor.skip_past(";")?;
            }
        }
        declarations.sort_unstable_by_key(|it| Cursor::new(source, &tokens[it.name..]).peek());
        Ok(Self {
            source,
            tokens,
            declarations,
            bindings,
        })
    }

    /// Whether a variable in any group has this number in its `@binding`. One whose number is an
    /// expression is not seen.
    pub fn declares_binding(&self, binding: u32) -> bool {
        self.bindings.contains(&binding)
    }

    /// The tokens from the one with this index on.
    pub(crate) fn tokens_from(&self, index: usize) -> Cursor<'_> {
        Cursor::new(self.source, &self.tokens[index..])
    }

    pub(crate) fn find(&self, name: &str) -> Option<Declaration> {
        let name_of = |it: &Declaration| self.tokens_from(it.name).peek();
        let index = self.declarations.binary_search_by_key(&Some(name), name_of);
        Some(self.declarations[index.ok()?])
    }

    pub(crate) fn entry_point(&self, name: Option<&str>) -> Result<Declaration, Error> {
        if let Some(name) = name {
            let found = self
                .find(name)
                .filter(|it| it.stage == Some(Stage::Compute));
            return found.ok_or_else(|| Error::NoSuchEntryPoint(name.to_owned()));
        }
        let mut all = self
            .declarations
            .iter()
            .filter(|it| it.stage == Some(Stage::Compute));
        match (all.clone().count(), all.next()) {
            (1, Some(sole)) => Ok(*sole),
            (count, _) => Err(Error::NoSoleEntryPoint(count)),
        }
    }

    /// The members of the struct that this type is, directly or through aliases.
    pub(crate) fn members<'s>(&'s self, mut name: &'s str) -> Option<Cursor<'s>> {
        // Only a cycle of aliases takes more steps than there are declarations.
        for _ in &self.declarations {
            let mut cursor = self.tokens_from(self.find(name)?.name - 1);
            match (cursor.next()?, cursor.next()) {
                ("struct", _) => return cursor.between("{", "}").ok(),
                ("alias", _) => name = cursor.nth(1)?,
                _ => break,
            }
        }
        None
    }
}
