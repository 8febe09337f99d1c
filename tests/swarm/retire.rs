//! `retire` and `replace --with`.
