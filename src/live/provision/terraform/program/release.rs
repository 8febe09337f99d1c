//! Which program and version runs, and where it takes `-var-file`.
//!
//! A plan's JSON cannot tell: both programs call their version `terraform_version`.

/// The numbers are the major and the minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Terraform([u32; 2]),
    OpenTofu([u32; 2]),
}

impl Release {
    /// Reads the output of `version`.
    pub fn parse(text: &str) -> Option<Self> {
        text.lines().find_map(|line| {
            let (name, version) = line.split_once(" v")?;
            let mut parts = version.split('.').map(|part| part.parse().ok());
            let version = [parts.next()??, parts.next()??];
            match name {
                "Terraform" => Some(Self::Terraform(version)),
                "OpenTofu" => Some(Self::OpenTofu(version)),
                _ => None,
            }
        })
    }

    /// Whether `show` and `graph` take the flag. They need it where a variable gives a module's
    /// source or the encryption's key.
    pub fn reads_with_var_files(self) -> bool {
        match self {
            Self::Terraform(version) => version >= [1, 15],
            Self::OpenTofu(version) => version >= [1, 8],
        }
    }

    /// These read the variables again when they apply a saved plan, and fail if they differ.
    /// Earlier ones refuse the flag.
    pub fn applies_with_var_files(self) -> bool {
        match self {
            Self::Terraform(version) => version >= [1, 10],
            Self::OpenTofu(version) => version >= [1, 11],
        }
    }

    /// These may need a variable to decrypt a saved plan, and yet refuse the flag.
    pub fn applies_with_environment(self) -> bool {
        self.reads_with_var_files() && !self.applies_with_var_files()
    }
}
