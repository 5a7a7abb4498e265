//! The settings that a hint can name.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Setting {
    AsOf,
    Base,
    Bug,
    DiesOf,
    ExhaustsMemory,
    FailsWith,
    File,
    Form,
    Group,
    Hangs,
    IndexUrl,
    Memory,
    Name,
    Package,
    Pids,
    Prints,
    Python,
    Runs,
    Service,
    ShouldPrint,
    System,
    Timeout,
    Tmp,
    Warnings,
    Warns,
    With,
}

crate::model::json_name::display_as_json!(Setting);

impl Setting {
    pub fn flag(self) -> String {
        format!("--{self}")
    }

    /// An argument of the tools, a key of the script's header, or what the server was started with.
    pub fn for_agent(self) -> String {
        match self {
            Self::File => "`files`".into(),
            Self::Group => "`groups`".into(),
            Self::Service => "the header's `services`".into(),
            Self::Form | Self::System => format!("the header's `{self}`"),
            Self::Pids | Self::Tmp | Self::Warnings => format!("the header's `sandbox.{self}`"),
            Self::Base | Self::IndexUrl => format!("the server's `{self}` setting"),
            _ => format!("`{}`", self.to_string().replace('-', "_")),
        }
    }
}
