//! The results in the form that `qslice compare --json` prints.

use serde::{Serialize, Serializer, ser::SerializeStruct};

use super::TensorComparison;
use crate::{Mismatch, Statistics};

impl Serialize for TensorComparison {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let sides = || self.left.iter().chain(&self.right);
        let flat: Vec<_> = sides().take(1).map(|side| side.elements).collect();
        let shape = sides().find_map(|side| side.shape.as_ref());
        let mut fields = serializer.serialize_struct("TensorComparison", 10)?;
        fields.serialize_field("name", self.name.as_deref().unwrap_or_default())?;
        fields.serialize_field("identical", &self.is_identical())?;
        fields.serialize_field("difference", &self.difference)?;
        fields.serialize_field("dtype", &sides().next().map(|it| it.dtype.to_string()))?;
        fields.serialize_field("shape", shape.unwrap_or(&flat))?;
        fields.serialize_field("compared", &self.compared)?;
        fields.serialize_field("mismatches", &self.mismatches)?;
        fields.serialize_field("first_mismatches", self.first_mismatches())?;
        fields.serialize_field("a", &self.left)?;
        fields.serialize_field("b", &self.right)?;
        fields.end()
    }
}

/// Values are strings, since JSON has no NaN or infinity and many readers round a 64-bit integer.
impl Serialize for Mismatch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Mismatch", 6)?;
        fields.serialize_field("index", &self.index)?;
        fields.serialize_field("a", &self.format.decimal(self.bits[0]))?;
        fields.serialize_field("b", &self.format.decimal(self.bits[1]))?;
        fields.serialize_field("a_bits", &self.format.hex(self.bits[0]))?;
        fields.serialize_field("b_bits", &self.format.hex(self.bits[1]))?;
        fields.serialize_field("ulps", &self.ulps())?;
        fields.end()
    }
}

impl Serialize for Statistics {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Statistics", 3)?;
        fields.serialize_field("non_finite", &self.non_finite)?;
        fields.serialize_field("nonzero", &self.nonzero)?;
        match self.max_abs_integer {
            Some(exact) => fields.serialize_field("max_abs", &exact)?,
            None => fields.serialize_field("max_abs", &self.max_abs)?,
        }
        fields.end()
    }
}
