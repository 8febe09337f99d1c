//! The unlock key of an autolocked swarm.
