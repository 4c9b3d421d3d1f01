/// Why a [`Rule`](crate::Rule) can't be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The named limit was zero, which no batch could meet.
    #[error("the {0} limit is zero: give a positive one, or leave it out for no limit")]
    ZeroLimit(&'static str),
}
