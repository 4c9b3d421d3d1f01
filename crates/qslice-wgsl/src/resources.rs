//! What a shader may do to each of its resources.

use crate::{Shader, shader::literal, tokens::Cursor};

/// What a bind group supplies at one binding. Its flags cover all variables there and all entry
/// points, and err towards `true`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resource {
    /// Its `@group`.
    pub group: u32,
    /// Its `@binding`.
    pub binding: u32,
    /// Whether the shader may read it.
    pub is_read: bool,
    /// Whether the shader may write to it.
    pub is_written: bool,
}

/// Whether the tokens after a variable's name assign to it or to a part of it.
fn is_assignment(mut rest: Cursor<'_>) -> bool {
    loop {
        match rest.peek() {
            Some("[") if rest.between("[", "]").is_ok() => {}
            Some(".") => drop(rest.nth(1)),
            _ => return rest.accept("=") && !rest.accept("="),
        }
    }
}

impl Shader<'_> {
    /// Its resources, in the order of their groups and bindings. `None` if the group or the binding of one is not a plain number.
    pub fn resources(&self) -> Option<Vec<Resource>> {
        // Those that can be written, in the order of their names: the index of that name's token, and of the resource.
        let (mut resources, mut writable) = (Vec::new(), Vec::new());
        for declaration in &self.declarations {
            let (mut cursor, mut group, mut binding) =
                (self.tokens_from(declaration.start), None, None);
            while let Some(attribute) = cursor.attribute().ok()? {
                match attribute.name {
                    "group" => group = Some(literal(attribute.arguments.text())?),
                    "binding" => binding = Some(literal(attribute.arguments.text())?),
                    _ => {}
                }
            }
            let Some((group, binding)) = group.zip(binding) else {
                continue;
            };
            let words = cursor.take_while(|&word| word != ";");
            let mut name_and_type = self.tokens_from(declaration.name);
            let (name, type_name) = (name_and_type.next()?, name_and_type.nth(1)?);
            // An alias may stand for a storage texture.
            let is_aliased = cursor.nth(1) != Some("<") && self.find(type_name).is_some();
            let is_written =
                is_aliased || { words }.any(|word| matches!(word, "read_write" | "write"));
            if is_written {
                writable.push((name, declaration.name, resources.len()));
            }
            resources.push(Resource {
                group,
                binding,
                is_read: !is_written,
                is_written,
            });
        }
        let (mut cursor, mut before) = (self.tokens_from(0), [""; 3]);
        for index in 0.. {
            let Some(word) = cursor.next() else { break };
            if let Ok(found) = writable.binary_search_by_key(&word, |it| it.0) {
                let (_, declared_at, resource) = writable[found];
                let is_no_read = index == declared_at
                    || matches!(
                        before,
                        [.., "."]
                            | [_, "textureStore" | "textureDimensions", "("]
                            | ["arrayLength" | "atomicStore", "(", "&"]
                    );
                let is_read = &mut resources[resource].is_read;
                *is_read = *is_read || !(is_no_read || is_assignment(cursor));
            }
            before = [before[1], before[2], word];
        }
        // Entry points may each declare a variable of their own at one binding.
        let mut merged: Vec<Resource> = Vec::new();
        let place = |it: &Resource| (it.group, it.binding);
        for resource in resources {
            match merged.binary_search_by_key(&place(&resource), place) {
                Ok(index) => {
                    merged[index].is_read |= resource.is_read;
                    merged[index].is_written |= resource.is_written;
                }
                Err(index) => merged.insert(index, resource),
            }
        }
        Some(merged)
    }
}
