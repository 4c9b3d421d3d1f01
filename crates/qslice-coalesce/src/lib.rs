//! Group GPU work into batches by count, by caps or by learned time.
