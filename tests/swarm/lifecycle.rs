//! `drain`, `activate`, `add`, `managers`, and replacing a worker.
