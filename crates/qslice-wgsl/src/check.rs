//! Whether slices could change what an entry point does.

use crate::{Error, Shader, shader::Declaration, tokens::Cursor};

/// What the user and the adapter say about an entry point, for [`Shader::check_slices`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SliceConditions {
    allow_waits: bool,
    subgroup_size_varies: bool,
}

impl SliceConditions {
    /// The user has declared nothing, and the adapter has one subgroup size.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the user declares that no workgroup waits for another.
    #[must_use]
    pub fn allow_waits(mut self, allow: bool) -> Self {
        self.allow_waits = allow;
        self
    }

    /// Whether the adapter's least and greatest subgroup sizes differ.
    #[must_use]
    pub fn subgroup_size_varies(mut self, varies: bool) -> Self {
        self.subgroup_size_varies = varies;
        self
    }
}

/// What an entry point does, with all that it refers to.
#[derive(Default)]
struct Findings {
    may_wait: bool,
    uses_subgroups: bool,
    fixes_subgroup_size: bool,
}

impl Shader<'_> {
    /// Checks that an entry point does the same in slices as it does whole. `None` names the only one.
    ///
    /// # Errors
    /// [`Error::MayWait`] and [`Error::SubgroupSize`], or if there is no such entry point.
    pub fn check_slices(
        &self,
        entry_point: Option<&str>,
        conditions: SliceConditions,
    ) -> Result<(), Error> {
        let mut findings = Findings::default();
        let mut pending = vec![(self.entry_point(entry_point)?, false)];
        // A function is read at most twice: as called outside a loop, and inside one.
        let mut visited = vec![[false; 2]; self.tokens_from(0).len()];
        while let Some((declaration, in_loop)) = pending.pop() {
            if !std::mem::replace(&mut visited[declaration.name][usize::from(in_loop)], true) {
                self.scan(declaration, in_loop, &mut findings, &mut pending);
            }
        }
        let size_varies = conditions.subgroup_size_varies && !findings.fixes_subgroup_size;
        if findings.uses_subgroups && size_varies {
            Err(Error::SubgroupSize)
        } else if findings.may_wait && !conditions.allow_waits {
            Err(Error::MayWait)
        } else {
            Ok(())
        }
    }

    /// Reads one declaration, and adds those that it names to `pending`.
    fn scan(
        &self,
        declaration: Declaration,
        is_called_in_loop: bool,
        findings: &mut Findings,
        pending: &mut Vec<(Declaration, bool)>,
    ) {
        let (mut cursor, mut before) = (self.tokens_from(declaration.start), [""; 2]);
        // The depth of braces, and the depth at which the outermost open loop began.
        let (mut depth, mut loop_depth) = (0, None);
        while let Some(word) = cursor.next() {
            let in_loop = is_called_in_loop || loop_depth.is_some();
            match (before, word) {
                (_, "{") => depth += 1,
                (_, "}") if depth <= 1 => return,
                (_, ";") if depth == 0 => return,
                (_, "}") => {
                    depth -= 1;
                    loop_depth.take_if(|began| *began == depth);
                }
                (_, "loop" | "for" | "while") => loop_depth = loop_depth.or(Some(depth)),
                ([_, "@"], _) => findings.fixes_subgroup_size |= word == "subgroup_size",
                (["builtin", "("], _) => findings.uses_subgroups |= word.contains("subgroup"),
                ([_, "."], _) => {}
                _ => match self.find(word) {
                    Some(named) if named.name == declaration.name => {}
                    Some(named) => pending.push((named, in_loop)),
                    None if !matches!(cursor.peek(), Some("(" | "<")) => {}
                    None if word.starts_with("atomic") && word != "atomic" => {
                        findings.may_wait |= in_loop && self.reads_storage(before, cursor);
                    }
                    None => {
                        findings.uses_subgroups |= cursor.peek() == Some("(")
                            && (word.starts_with("subgroup") || word.starts_with("quad"))
                            || word.starts_with("subgroupMatrix");
                    }
                },
            }
            before = [before[1], word];
        }
    }

    /// Whether the result of an atomic function is used, and its argument may be in a storage buffer.
    /// `rest` follows the function's name.
    fn reads_storage(&self, before: [&str; 2], mut rest: Cursor<'_>) -> bool {
        let mut arguments = rest;
        let variable = (arguments.accept("(") && arguments.accept("&"))
            .then(|| self.find(arguments.next()?))
            .flatten();
        let is_in_workgroup = variable.is_some_and(|variable| {
            let declaration = self.tokens_from(variable.start);
            declaration.take(3).eq(["var", "<", "workgroup"])
        });
        let is_statement = matches!(before, [_, ";" | "{" | "}"] | ["_", "="])
            && rest.between("(", ")").is_ok()
            && rest.accept(";");
        !is_in_workgroup && !is_statement
    }
}
