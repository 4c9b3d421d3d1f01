//! What a batch holds, as the cost model counts it.

/// All the quanta of one batch that share an entry of the cost table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    pub(crate) slot: usize,
    pub(crate) key: u64,
    /// The sum of their sizes, in units of the entry's size, and the sum of the squares.
    pub(crate) units: f64,
    pub(crate) squares: f64,
}

impl Term {
    /// Adds one batch's terms to another's.
    pub(crate) fn merge(terms: &mut Vec<Self>, others: &[Self]) {
        let known = terms.len();
        for other in others {
            match terms[..known].iter_mut().find(|term| term.key == other.key) {
                Some(term) => {
                    (term.units, term.squares) =
                        (term.units + other.units, term.squares + other.squares)
                }
                None => terms.push(*other),
            }
        }
    }
}
