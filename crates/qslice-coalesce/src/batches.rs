use std::{fmt, iter::Peekable, time::Duration};

use crate::{Batch, Coalescer, Quantum, Rule};

/// The iterator of [`Rule::batches`].
#[must_use = "iterators are lazy"]
pub struct Batches<I: Iterator, F> {
    items: Peekable<I>,
    describe: F,
    coalescer: Coalescer,
    unobserved: Option<Batch>,
}

impl Rule {
    /// Groups `items` into batches. `describe` gives each item's descriptor.
    pub fn batches<I, F>(self, items: I, describe: F) -> Batches<I::IntoIter, F>
    where
        I: IntoIterator,
        F: FnMut(&I::Item) -> Quantum<'_>,
    {
        Batches {
            items: items.into_iter().peekable(),
            describe,
            coalescer: Coalescer::new(self),
            unobserved: None,
        }
    }
}

impl<I: Iterator, F> Batches<I, F> {
    /// Says how long the latest batch took. Under a time limit, batches grow only through this.
    pub fn observe(&mut self, took: Duration) {
        if let Some(batch) = self.unobserved.take() {
            self.coalescer.observe(&batch, took..=took);
            self.coalescer.recycle(batch);
        }
    }
}

impl<I, F> Iterator for Batches<I, F>
where
    I: Iterator,
    F: FnMut(&I::Item) -> Quantum<'_>,
{
    type Item = Vec<I::Item>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut items = Vec::new();
        // A full batch is given out without waiting for the producer's next item.
        while !self.coalescer.is_full()
            && let Some(item) = self
                .items
                .next_if(|item| self.coalescer.push(&(self.describe)(item)))
        {
            items.push(item);
        }
        if items.is_empty() {
            return None;
        }
        self.unobserved = Some(self.coalescer.close());
        Some(items)
    }
}

impl<I: Iterator, F> fmt::Debug for Batches<I, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batches").finish_non_exhaustive()
    }
}
