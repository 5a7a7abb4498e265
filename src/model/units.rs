//! Sizes and durations, as people write them.

use anyhow::Result;

/// Reads `512m`, `2g` or `1.5GiB`. Units are powers of 1024, as they are for Docker.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let lowered = text.trim().to_lowercase();
    let stem = lowered.trim_end_matches('b').trim_end_matches('i');
    let spelled = if stem.ends_with(['k', 'm', 'g', 't']) {
        format!("{stem}ib")
    } else {
        stem.to_owned()
    };
    match spelled.parse::<bytesize::ByteSize>() {
        Ok(size) => Ok(size.as_u64()),
        Err(_) => Err(format!("`{text}` is not a size: write it as 512m or 2g")),
    }
}

pub fn show_size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string().replace(".0 ", " ")
}

/// Reads `90`, `90s` or `5m` as seconds.
pub fn parse_seconds(text: &str) -> Result<u64, String> {
    let text = text.trim();
    if let Ok(seconds) = text.parse::<f64>()
        && seconds >= 0.0
    {
        return Ok(seconds.ceil() as u64);
    }
    match humantime::parse_duration(text) {
        Ok(duration) => Ok(duration.as_secs_f64().ceil() as u64),
        Err(_) => Err(format!(
            "`{text}` is not a duration: write it as 90, 5m, 6h or 30d"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::limits::MIB;

    #[test]
    fn sizes_are_binary_however_they_are_spelled() {
        for text in ["512m", "512M", "512MB", "512 MiB", "0.5g", "536870912"] {
            assert_eq!(parse_size(text), Ok(512 * MIB), "{text}");
        }
    }

    #[test]
    fn a_word_is_not_a_size() {
        assert!(parse_size("lots").is_err());
    }
}
