//! The element types that a file can hold.

use std::{fmt, str::FromStr};

use super::{Error, error::Cause};
use crate::{float8::Float8, format::Format};

macro_rules! dtypes {
    ($($variant:ident $name:literal $short:literal $format:expr,)*) => {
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

            pub(super) fn format(self) -> Format {
                match self { $(Self::$variant => $format,)* }
            }
        }
    };
}

dtypes! {
    Bool "bool" "bool" Format::Bool,
    U8 "uint8" "u8" Format::Unsigned(8),
    U16 "uint16" "u16" Format::Unsigned(16),
    U32 "uint32" "u32" Format::Unsigned(32),
    U64 "uint64" "u64" Format::Unsigned(64),
    I8 "int8" "i8" Format::Signed(8),
    I16 "int16" "i16" Format::Signed(16),
    I32 "int32" "i32" Format::Signed(32),
    I64 "int64" "i64" Format::Signed(64),
    F16 "float16" "f16" Format::F16,
    Bf16 "bfloat16" "bf16" Format::Bf16,
    F32 "float32" "f32" Format::F32,
    F64 "float64" "f64" Format::F64,
    C64 "complex64" "c64" Format::Complex(32),
    C128 "complex128" "c128" Format::Complex(64),
    F8E4M3 "float8_e4m3fn" "f8_e4m3" Format::Float8(Float8::E4M3),
    F8E5M2 "float8_e5m2" "f8_e5m2" Format::Float8(Float8::E5M2),
    F8E4M3Fnuz "float8_e4m3fnuz" "f8_e4m3fnuz" Format::Float8(Float8::E4M3Fnuz),
    F8E5M2Fnuz "float8_e5m2fnuz" "f8_e5m2fnuz" Format::Float8(Float8::E5M2Fnuz),
    F8E8M0 "float8_e8m0fnu" "f8_e8m0" Format::Float8(Float8::E8M0),
}

impl Dtype {
    /// The number of bytes in an element.
    pub(super) fn size(self) -> usize {
        usize::from(self.format().width() / 8)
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
