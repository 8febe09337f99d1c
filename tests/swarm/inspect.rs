//! `nodes`, `explain` and the age of drains.
