//! What other hosts and earlier runs can tell of managers that we cannot ask.
