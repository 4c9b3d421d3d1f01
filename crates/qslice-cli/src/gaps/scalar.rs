//! A field of an event, whose type varies from one profiler's version to the next.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

/// A list or an object is read as null. As a `Value` it could take a hundred times the size of its text.
#[derive(Default)]
pub(super) struct Scalar(pub(super) Value);

impl Scalar {
    /// Some versions of PyTorch write numbers as strings.
    pub(super) fn number(&self) -> Option<f64> {
        let number = self.0.as_f64().or_else(|| self.text().trim().parse().ok());
        number.filter(|it| it.abs() < 1e20)
    }

    /// The text of a string, and else nothing.
    pub(super) fn text(&self) -> &str {
        self.0.as_str().unwrap_or_default()
    }
}

impl<'de> Deserialize<'de> for Scalar {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(ScalarVisitor).map(Self)
    }
}

struct ScalarVisitor;

impl<'de> Visitor<'de> for ScalarVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Value, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Value::Null)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Value, A::Error> {
        IgnoredAny.visit_map(fields).map(|_| Value::Null)
    }
}
