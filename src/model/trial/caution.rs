//! What a result rests on that its reader would not expect.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CautionKind {
    /// The failure came from no network, the read-only root, or a full or exhausted limit.
    SandboxRefused,
    PackageNotLoaded,
    /// The result is clean, and the filter hid warnings that were raised.
    WarningsSilenced,
    DependencySubstituted,
    ThreadFailed,
    UnansweredRequest,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Caution {
    pub kind: CautionKind,
    /// A sentence that stands by itself.
    pub detail: String,
}

crate::model::json_name::display_as_json!(CautionKind);
