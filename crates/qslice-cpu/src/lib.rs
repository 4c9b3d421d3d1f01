//! A qslice work queue that runs closures in order on a worker thread.
