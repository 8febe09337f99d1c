//! Each verdict of `quorum`, from a real fault.
