use std::cmp::Ordering::{self, Equal, Greater, Less};

use crate::{
    Error,
    cell::{Cell, number},
    error::ensure,
};

/// The longer signs come first, since they hold the shorter.
const SIGNS: [(&str, &[Ordering]); 9] = [
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("≤", &[Less, Equal]),
    ("≥", &[Greater, Equal]),
    ("!=", &[Less, Greater]),
    ("==", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
    ("=", &[Equal]),
];

/// A comparison of a knob with another knob or a value.
#[derive(Clone, Debug)]
pub(crate) struct Constraint {
    sides: [String; 2],
    allowed: &'static [Ordering],
}

impl Constraint {
    /// `levels` gives the levels of a knob, if there is one of that name.
    pub(crate) fn parse<'a>(
        text: &str,
        levels: impl Fn(&str) -> Option<&'a [String]>,
    ) -> Result<Self, Error> {
        let found = SIGNS
            .iter()
            .find_map(|(sign, allowed)| Some((text.split_once(sign)?, *allowed)));
        let Some(((left, right), allowed)) = found else {
            return Err(Error::Argument(format!(
                "{text:?} is no comparison: write it like ubatch<=batch"
            )));
        };
        let sides = [left, right].map(|side| side.trim().to_owned());
        let orders = allowed.contains(&Less) != allowed.contains(&Greater);
        ensure!(
            sides.iter().any(|side| levels(side).is_some()),
            "{text:?} names no knob"
        );
        for (side, other) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
            let values = levels(side).unwrap_or(std::slice::from_ref(side));
            let is_level = !orders
                && (levels(side).is_some()
                    || levels(other).is_some_and(|levels| levels.contains(side)));
            ensure!(
                is_level || values.iter().all(|value| number(value).is_some()),
                "in {text:?}, {side:?} is neither a number nor a knob whose levels can be compared so"
            );
        }
        Ok(Self { sides, allowed })
    }

    pub(crate) fn allows(&self, cell: &Cell) -> bool {
        let sides = self.sides.each_ref();
        let [left, right] = sides.map(|side| cell.level(side).unwrap_or(side));
        let numbers = number(left).zip(number(right));
        let order = numbers.and_then(|(left, right)| left.partial_cmp(&right));
        self.allowed
            .contains(&order.unwrap_or_else(|| left.cmp(right)))
    }
}
