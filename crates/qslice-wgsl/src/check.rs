//! Whether slices could change what an entry point does.

use crate::{Error, Order, Shader, Stage, shader::Declaration, tokens::Cursor};

/// What the user and the adapter say about an entry point, for [`Shader::check_slices`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SliceConditions {
    /// Whether the user declares that no workgroup waits for another.
    pub allow_waits: bool,
    /// Whether the adapter's least and greatest subgroup sizes differ.
    pub subgroup_size_varies: bool,
}

/// What an entry point does, with all that it refers to.
#[derive(Default)]
struct Findings {
    has_loop: bool,
    /// Whether it names a resource that can be written.
    writes: bool,
    may_wait: bool,
    /// Whether what it does to a storage atomic depends on who came before.
    sees_order: bool,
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
        let findings = self.findings(self.entry_point(entry_point)?);
        let size_varies = conditions.subgroup_size_varies && !findings.fixes_subgroup_size;
        if findings.uses_subgroups && size_varies {
            Err(Error::SubgroupSize)
        } else if findings.may_wait && !conditions.allow_waits {
            Err(Error::MayWait)
        } else {
            Ok(())
        }
    }

    /// The order that an entry point's workgroups may run in. One that can see the order through a storage atomic, as by
    /// taking the next free place in a list, keeps the grid's.
    ///
    /// # Errors
    /// If there is no such entry point.
    pub fn order(&self, entry_point: Option<&str>) -> Result<Order, Error> {
        let sees_order = self.findings(self.entry_point(entry_point)?).sees_order;
        Ok(if sees_order {
            Order::Grid
        } else {
            Order::Scattered
        })
    }

    /// Whether an entry point of a render pipeline runs a loop. `None` names the only one of its stage.
    ///
    /// # Errors
    /// [`Error::StageWrites`] if cutting its pass could change what it writes.
    pub fn check_draws(&self, stage: Stage, entry_point: Option<&str>) -> Result<bool, Error> {
        let sole = || {
            self.declarations
                .iter()
                .copied()
                .find(|it| it.stage == Some(stage))
        };
        let Some(entry) = entry_point.map_or_else(sole, |name| self.find(name)) else {
            return Ok(true);
        };
        let findings = self.findings(entry);
        // A vertex may be shaded once for each slice, and fragments come in another order.
        if findings.sees_order || (stage == Stage::Vertex && findings.writes) {
            return Err(Error::StageWrites);
        }
        Ok(findings.has_loop)
    }

    fn findings(&self, entry: Declaration) -> Findings {
        let (mut findings, mut pending) = (Findings::default(), vec![(entry, false)]);
        // A function is read at most twice: as called outside a loop, and inside one.
        let mut visited = vec![[false; 2]; self.tokens_from(0).len()];
        while let Some((declaration, in_loop)) = pending.pop() {
            if !std::mem::replace(&mut visited[declaration.name][usize::from(in_loop)], true) {
                self.scan(declaration, in_loop, &mut findings, &mut pending);
            }
        }
        findings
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
                (_, "loop" | "for" | "while") => {
                    (loop_depth, findings.has_loop) = (loop_depth.or(Some(depth)), true)
                }
                ([_, "@"], _) => findings.fixes_subgroup_size |= word == "subgroup_size",
                (["builtin", "("], _) => findings.uses_subgroups |= word.contains("subgroup"),
                ([_, "."], _) => {}
                ([_, ","], "read_write" | "write") if depth == 0 => findings.writes = true,
                _ => match self.find(word) {
                    Some(named) if named.name == declaration.name => {}
                    Some(named) => pending.push((named, in_loop)),
                    None if !matches!(cursor.peek(), Some("(" | "<")) => {}
                    None if word.starts_with("atomic") && word != "atomic" => {
                        let (in_storage, is_read) =
                            (!self.is_in_workgroup(cursor), !is_statement(before, cursor));
                        let overwrites = word.ends_with("Store") || word.contains("Exchange");
                        findings.may_wait |= in_storage && is_read && in_loop;
                        findings.sees_order |= in_storage && (is_read || overwrites);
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

    /// Whether the first of these arguments is sure to be in workgroup memory.
    fn is_in_workgroup(&self, mut arguments: Cursor<'_>) -> bool {
        let variable = (arguments.accept("(") && arguments.accept("&"))
            .then(|| self.find(arguments.next()?))
            .flatten();
        variable.is_some_and(|variable| {
            let declaration = self.tokens_from(variable.start);
            declaration.take(3).eq(["var", "<", "workgroup"])
        })
    }
}

/// Whether the result of a call is unused. `rest` follows the function's name.
fn is_statement(before: [&str; 2], mut rest: Cursor<'_>) -> bool {
    matches!(before, [_, ";" | "{" | "}"] | ["_", "="])
        && rest.between("(", ")").is_ok()
        && rest.accept(";")
}
