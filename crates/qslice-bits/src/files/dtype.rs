//! The element types that a file can hold.

use std::{fmt, str::FromStr};

use super::{Error, error::Cause, float8::Float8};
use crate::format::Format;

/// How to read an element's bits as a number.
#[derive(Clone, Copy)]
pub(super) enum Encoding {
    Word(Format),
    Float8(Float8),
    /// A real part and then an imaginary one, each in this format.
    Complex(Format),
}

macro_rules! dtypes {
    ($($variant:ident $name:literal $short:literal $encoding:ident($inner:expr),)*) => {
        /// A tensor's element type. It displays as NumPy's name for it, such as
        /// `float32`, and parses from that or from a short one, such as `f32`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Dtype {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Dtype {
            const ALL: &[Self] = &[$(Self::$variant),*];

            fn names(self) -> [&'static str; 2] {
                match self { $(Self::$variant => [$name, $short],)* }
            }

            pub(super) fn encoding(self) -> Encoding {
                match self { $(Self::$variant => Encoding::$encoding($inner),)* }
            }
        }
    };
}

dtypes! {
    Bool "bool" "bool" Word(Format::Unsigned(8)),
    U8 "uint8" "u8" Word(Format::Unsigned(8)),
    U16 "uint16" "u16" Word(Format::Unsigned(16)),
    U32 "uint32" "u32" Word(Format::Unsigned(32)),
    U64 "uint64" "u64" Word(Format::Unsigned(64)),
    I8 "int8" "i8" Word(Format::Signed(8)),
    I16 "int16" "i16" Word(Format::Signed(16)),
    I32 "int32" "i32" Word(Format::Signed(32)),
    I64 "int64" "i64" Word(Format::Signed(64)),
    F16 "float16" "f16" Word(Format::F16),
    Bf16 "bfloat16" "bf16" Word(Format::Bf16),
    F32 "float32" "f32" Word(Format::F32),
    F64 "float64" "f64" Word(Format::F64),
    C64 "complex64" "c64" Complex(Format::F32),
    C128 "complex128" "c128" Complex(Format::F64),
    F8E4M3 "float8_e4m3fn" "f8_e4m3" Float8(Float8::E4M3),
    F8E5M2 "float8_e5m2" "f8_e5m2" Float8(Float8::E5M2),
    F8E4M3Fnuz "float8_e4m3fnuz" "f8_e4m3fnuz" Float8(Float8::E4M3Fnuz),
    F8E5M2Fnuz "float8_e5m2fnuz" "f8_e5m2fnuz" Float8(Float8::E5M2Fnuz),
    F8E8M0 "float8_e8m0fnu" "f8_e8m0" Float8(Float8::E8M0),
}

impl Dtype {
    /// The number of bytes in an element.
    pub fn size(self) -> usize {
        match self.encoding() {
            Encoding::Complex(_) => 2 * self.part_size(),
            _ => self.part_size(),
        }
    }

    /// The number of bytes that a change of byte order reverses.
    pub(super) fn part_size(self) -> usize {
        match self.encoding() {
            Encoding::Word(format) | Encoding::Complex(format) => usize::from(format.width() / 8),
            Encoding::Float8(_) => 1,
        }
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.names()[0])
    }
}

impl FromStr for Dtype {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.to_ascii_lowercase();
        let all = || Self::ALL.iter().copied();
        all()
            .find(|dtype| dtype.names().contains(&text.as_str()))
            .ok_or_else(|| {
                let names: Vec<_> = all().map(|dtype| dtype.names()[1]).collect();
                Cause::UnknownDtype(names.join(", ")).into()
            })
    }
}
