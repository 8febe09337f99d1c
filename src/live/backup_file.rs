//! Backups as files on this machine.
