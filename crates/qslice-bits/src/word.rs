//! The element types, and how to get the bits of each.

use crate::format::Format;

/// An element of 8, 16, 32 or 64 bits, in which every bit pattern is a value.
///
/// The words are `u8` to `u64`, `i8` to `i64`, `f32` and `f64`, and with the
/// `half` feature, `half::f16` and `half::bf16`. The trait is sealed.
#[expect(private_bounds, reason = "the private supertrait seals it")]
pub trait Word: Copy + Sealed {}

/// What this crate needs of a [`Word`].
pub(crate) trait Sealed: Sized {
    /// The unsigned integer of the same width. Loops stay in this type because
    /// widening to `u64` would waste most of each vector register.
    type Bits: Copy + Default + Ord + Into<u64>;

    /// How to read the bits as a number.
    const FORMAT: Format;

    /// The largest [`magnitude_bits`](Self::magnitude_bits) of a finite word.
    const MAX_FINITE_BITS: Self::Bits;

    /// The word's bit pattern.
    fn raw_bits(self) -> Self::Bits;

    /// The bits of the absolute value, which sort as the magnitudes do.
    fn magnitude_bits(self) -> Self::Bits;

    /// The words as they lie in memory.
    fn native_bytes(words: &[Self]) -> &[u8];
}

macro_rules! word {
    ($word:ty, $bits:ty, $format:expr, $max_finite:expr, $magnitude:expr) => {
        impl Word for $word {}

        impl Sealed for $word {
            type Bits = $bits;
            const FORMAT: Format = $format;
            const MAX_FINITE_BITS: $bits = $max_finite;

            #[inline]
            fn raw_bits(self) -> $bits {
                bytemuck::cast(self)
            }

            #[inline]
            fn magnitude_bits(self) -> $bits {
                $magnitude(self)
            }

            #[inline]
            fn native_bytes(words: &[Self]) -> &[u8] {
                bytemuck::cast_slice(words)
            }
        }
    };
}

macro_rules! integers {
    ($unsigned:ty, $signed:ty) => {
        word!(
            $unsigned,
            $unsigned,
            Format::Unsigned(<$unsigned>::BITS as u8),
            <$unsigned>::MAX,
            std::convert::identity
        );
        word!(
            $signed,
            $unsigned,
            Format::Signed(<$signed>::BITS as u8),
            <$signed>::MIN.unsigned_abs(),
            <$signed>::unsigned_abs
        );
    };
}

macro_rules! float {
    ($float:ty, $bits:ty, $format:expr) => {
        word!(
            $float,
            $bits,
            $format,
            <$float>::MAX.to_bits(),
            |word: $float| word.to_bits() & (<$bits>::MAX >> 1)
        );
    };
}

integers!(u8, i8);
integers!(u16, i16);
integers!(u32, i32);
integers!(u64, i64);
float!(f32, u32, Format::F32);
float!(f64, u64, Format::F64);
#[cfg(feature = "half")]
float!(half::f16, u16, Format::F16);
#[cfg(feature = "half")]
float!(half::bf16, u16, Format::Bf16);
