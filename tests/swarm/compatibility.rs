//! Older hosts, and the upgrade from them.
