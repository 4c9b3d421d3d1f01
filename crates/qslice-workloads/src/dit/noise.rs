//! Integer hashing, which `kernels.wgsl` mirrors exactly: seeded data, noise and the chain.

/// Scrambles a word. Every step can be undone, so different words stay different.
pub(super) fn hash(word: u32) -> u32 {
    let word = (word ^ (word >> 16)).wrapping_mul(0x85eb_ca6b);
    let word = (word ^ (word >> 13)).wrapping_mul(0xc2b2_ae35);
    word ^ (word >> 16)
}

/// The `index`th value of a stream that is uniform in [-1, 1). No step rounds.
pub(super) fn noise(seed: u32, index: u32) -> f32 {
    (hash(seed.wrapping_add(index)) >> 8) as f32 / 8_388_608.0 - 1.0
}

/// `len` values of unit variance, from a stream of their own.
pub(super) fn seeded(stream: u32, len: u32) -> impl Iterator<Item = f32> {
    let seed = hash(stream);
    (0..len).map(move |index| noise(seed, index) * 3f32.sqrt())
}

/// A hash of every dispatch so far, in order.
///
/// It has two words so that all of a dispatch's invocations can read one while the first of them
/// rewrites the other.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chain([u32; 2]);

impl Chain {
    /// Records a dispatch, and returns its seed.
    pub(super) fn advance(&mut self, dispatch: usize) -> u32 {
        let seed = hash(self.0[dispatch % 2].wrapping_add(dispatch as u32 + 1));
        // Without the old word mixed in, running a dispatch twice would leave no trace.
        let next = &mut self.0[(dispatch + 1) % 2];
        *next = hash(*next ^ seed);
        seed
    }
}
