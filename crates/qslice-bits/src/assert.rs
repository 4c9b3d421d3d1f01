//! The assertion for tests.

/// Asserts that two slices have the same length and the same bits.
///
/// It borrows anything that can be sliced with `[..]`, such as a `Vec`, an
/// array or a slice. A message may follow, as in [`assert_eq!`].
///
/// # Panics
///
/// If the slices aren't identical. The failure shows their
/// [`Comparison`](crate::Comparison), which stays short however long they are.
///
/// # Examples
///
/// ```
/// use qslice_bits::assert_bits_eq;
///
/// let output = vec![0.5, f32::NAN];
/// assert_bits_eq!(output, [0.5, f32::NAN]);
/// assert_bits_eq!(output[..1], [0.5], "layer {}", 3);
/// ```
///
/// ```should_panic
/// qslice_bits::assert_bits_eq!([0.0_f32], [-0.0]);
/// ```
#[macro_export]
macro_rules! assert_bits_eq {
    ($left:expr, $right:expr $(,)?) => {
        $crate::assert_bits_eq!($left, $right, "the slices are not identical")
    };
    ($left:expr, $right:expr, $($message:tt)+) => {{
        let comparison = $crate::compare(&$left[..], &$right[..]);
        if !comparison.is_identical() {
            ::core::panic!(
                "assertion `{}` has the bits of `{}` failed: {}\n{}",
                ::core::stringify!($left),
                ::core::stringify!($right),
                ::core::format_args!($($message)+),
                comparison,
            );
        }
    }};
}
