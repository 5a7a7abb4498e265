//! Shows a plain enum by its name in JSON, so that people and programs read the same word.

use anyhow::Result;

macro_rules! display_as_json {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(serde_json::json!(self).as_str().unwrap_or_default())
            }
        }
    )*};
}

pub(crate) use display_as_json;

/// Reads a plain enum by its name in JSON, however a person spells that.
pub fn parse_json_name<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    let name = text.trim().to_lowercase().replace(['-', ' '], "_");
    serde_json::from_value(name.into())
        .map_err(|error| error.to_string().replace("variant", "value"))
}
