use twox_hash::XxHash3_64;

/// Describes the smallest piece of work that is scheduled: some dispatches, a copy or an upload.
///
/// Quanta of one *kind* should cost about the same, or in proportion to their
/// [`work`](Self::work).
///
/// ```
/// # use qslice_coalesce::Quantum;
/// let attention = Quantum::new("attention").dispatches(2).work(1_198_080_000);
/// assert_eq!(attention.tally().dispatches, 2);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Quantum<'a> {
    kind: &'a str,
    pub(crate) kind_id: u64,
    pub(crate) dispatches: u32,
    pub(crate) work: u64,
    pub(crate) upload_bytes: u64,
}

impl<'a> Quantum<'a> {
    /// A quantum of this kind, with one dispatch and no work figure.
    #[inline]
    pub fn new(kind: &'a str) -> Self {
        Self {
            kind,
            kind_id: XxHash3_64::oneshot(kind.as_bytes()),
            dispatches: 1,
            work: 0,
            upload_bytes: 0,
        }
    }

    /// Declares how many dispatches it encodes.
    #[inline]
    pub fn dispatches(self, dispatches: u32) -> Self {
        Self { dispatches, ..self }
    }

    /// Declares its size, in any unit that is steady within the kind. Zero means no figure.
    #[inline]
    pub fn work(self, work: u64) -> Self {
        Self { work, ..self }
    }

    /// Declares how many bytes of staging memory it holds until it is done.
    #[inline]
    pub fn upload_bytes(self, upload_bytes: u64) -> Self {
        Self {
            upload_bytes,
            ..self
        }
    }

    /// Its kind.
    #[inline]
    pub fn kind(&self) -> &'a str {
        self.kind
    }

    /// What it adds to a batch's counts.
    #[inline]
    pub fn tally(&self) -> crate::Tally {
        crate::Tally {
            quanta: 1,
            dispatches: self.dispatches.into(),
            work: self.work.into(),
            upload_bytes: self.upload_bytes,
        }
    }

    /// The digest of a run of quanta that has the digest `before` and then this one.
    ///
    /// It covers the whole descriptor and the order, and is the same on every platform.
    /// It is a check against accidents, not a cryptographic hash.
    #[inline]
    pub fn digest_after(&self, before: u64) -> u64 {
        let counts = u64::from(self.dispatches) ^ self.upload_bytes.rotate_left(32);
        mix(before.rotate_left(23) ^ mix(mix(self.kind_id ^ counts) ^ self.work))
    }

    /// The figure that its cost is taken to follow within its kind.
    #[inline]
    pub(crate) fn size(&self) -> f64 {
        match (self.work, self.upload_bytes) {
            (0, 0) => f64::from(self.dispatches.max(1)),
            (0, bytes) => bytes as f64,
            (work, _) => work as f64,
        }
    }
}

/// A bijection that spreads every input bit. The factor is 2⁶⁴ ÷ the golden ratio.
#[inline]
pub(crate) fn mix(word: u64) -> u64 {
    let product = word.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 32)
}
