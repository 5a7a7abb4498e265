//! A record's base and sandbox, in plain Docker's terms.

use crate::model::package::base::{BaseKind, official_digest};
use crate::model::trial::record::Record;
use crate::model::trial::resources::{Limits, UID};

/// The record's image, or for a `local` base the official one as a substitute.
pub fn image(record: &Record) -> String {
    let official = format!("python:{}-slim", record.python);
    match (record.base.kind, official_digest(record.python)) {
        (BaseKind::Local, Some(digest)) => format!("{official}@{digest}"),
        (BaseKind::Local, None) => official,
        _ => format!(
            "{}@{}",
            record.base.name.as_ref().unwrap_or(&official),
            record.base.digest
        ),
    }
}

/// The flags of `docker run`, as lines of a shell command.
pub fn sandbox_flags(
    Limits {
        memory,
        cpus,
        pids,
        tmp,
        ..
    }: &Limits,
) -> String {
    let size = |bytes: &u64| {
        if bytes.is_multiple_of(1 << 20) {
            format!("{}m", bytes >> 20)
        } else {
            bytes.to_string()
        }
    };
    let (memory, tmp) = (size(memory), size(tmp));
    [
        "--network none --read-only --cap-drop ALL --security-opt no-new-privileges".to_owned(),
        format!("--user {UID}:{UID} --hostname localhost --workdir /tmp --tmpfs /tmp:size={tmp},mode=1777"),
        format!("--memory {memory} --memory-swap {memory} --cpus {cpus} --pids-limit {pids}"),
    ]
    .join(" \\\n  ")
}
