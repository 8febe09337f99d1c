//! No credential is left anywhere.
