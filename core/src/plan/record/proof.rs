//! How something came to be known.

use derive_more::Display;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    /// The tool saw it.
    #[display("checked")]
    Checked,
    /// The operator said so.
    #[display("attested")]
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
