//! What is done on a host itself, beside its Docker API.
