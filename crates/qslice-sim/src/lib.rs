//! A qslice work queue that models a GPU in virtual time.
