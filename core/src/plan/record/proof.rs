//! How something came to be known.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    /// The tool saw it.
    Checked,
    /// The operator said so.
    Attested,
}

impl Proof {
    /// Ends a sentence that swarmctl has not checked itself.
    pub fn caveat(self) -> &'static str {
        match self {
            Self::Checked => "",
            Self::Attested => " (by the operator's word)",
        }
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Checked => "checked",
            Self::Attested => "attested",
        })
    }
}
