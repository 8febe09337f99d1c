//! The quorum check's memory between runs.
