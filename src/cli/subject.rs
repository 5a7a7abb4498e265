//! What a command about one release is run on: that release, or the user's folder.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::str::FromStr;

use crate::model::package::requirement::normalise;
use crate::model::package::target::Target;

#[derive(Clone)]
pub enum Subject {
    Release(Target),
    /// With its extras.
    Folder(PathBuf, BTreeSet<String>),
}

impl FromStr for Subject {
    type Err = String;

    /// A bare name is always a package's, whatever folders there are.
    fn from_str(text: &str) -> Result<Self, String> {
        if !text.starts_with('.') && !text.contains('/') {
            return text.parse().map(Self::Release);
        }
        let split = text
            .strip_suffix(']')
            .and_then(|rest| rest.rsplit_once('['));
        let (path, extras) = split.unwrap_or((text, ""));
        let extras = extras
            .split(',')
            .filter_map(|extra| normalise(extra.trim()));
        Ok(Self::Folder(path.into(), extras.collect()))
    }
}
