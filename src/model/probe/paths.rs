//! Paths in the working folder.

/// The watchdog copies this folder of /fixture to make the working folder.
pub const TO_COPY: &str = "work/";
const LONGEST_NAME: usize = 255;
const LONGEST_PATH: usize = 1024;

/// Refuses a path that could lead out of the working folder, or that an engine would act on.
pub fn check_path(path: &str) -> Result<(), &'static str> {
    if path.len() > LONGEST_PATH {
        return Err("is too long");
    }
    for name in path.strip_suffix('/').unwrap_or(path).split('/') {
        if matches!(name, "" | "." | "..") {
            return Err("is not a plain path inside the working folder");
        }
        if name.contains(char::is_control) || name.contains('\\') {
            return Err("holds a backslash or a control character");
        }
        if name.len() > LONGEST_NAME {
            return Err("is too long");
        }
        if name.starts_with(".wh.") {
            return Err("starts with `.wh.`, which an image takes for an order to delete");
        }
    }
    Ok(())
}
