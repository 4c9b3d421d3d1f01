//! Compare slices bit for bit, with a readable account of what differs.
