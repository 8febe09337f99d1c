//! The swarm as a whole: forcing a new cluster, unlocking, and rotating its secrets.
