//! `failover`, `backup` and `dr`.
