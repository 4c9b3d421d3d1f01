//! A GPU scheduler that bounds how long a cancel waits, for any queue.
