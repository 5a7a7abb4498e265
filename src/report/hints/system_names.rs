//! From what a failure says is missing to the name that `--system` takes.

use crate::model::hint::{Hint, hint};
use crate::model::setting::Setting;
use std::sync::LazyLock;

use regex::Regex;

/// What a file's name starts with, and the conda-forge package that has it.
const PROVIDERS: [(&str, &str); 44] = [
    ("libGL.", "libgl"),
    ("libEGL.", "libegl"),
    ("libOpenGL.", "libopengl"),
    ("libglib-", "libglib"),
    ("libgthread-", "libglib"),
    ("libgobject-", "libglib"),
    ("libxcb.", "libxcb"),
    ("libX11.", "xorg-libx11"),
    ("libXext.", "xorg-libxext"),
    ("libXrender.", "xorg-libxrender"),
    ("libSM.", "xorg-libsm"),
    ("libICE.", "xorg-libice"),
    ("libgomp.", "libgomp"),
    ("libgfortran.", "libgfortran5"),
    ("libcrypt.", "libxcrypt"),
    ("libpq", "libpq"),
    ("pg_config", "libpq"),
    ("psql", "postgresql"),
    ("libodbc.", "unixodbc"),
    ("sql.h", "unixodbc"),
    ("libmagic.", "libmagic"),
    ("libsndfile.", "libsndfile"),
    ("libcairo.", "cairo"),
    ("libpango", "pango"),
    ("libfontconfig.", "fontconfig"),
    ("libxkbcommon.", "libxkbcommon"),
    ("libdbus-", "dbus"),
    ("ffi.h", "libffi"),
    ("yaml.h", "yaml"),
    ("zlib.h", "zlib"),
    ("openssl/", "openssl"),
    ("libxml/", "libxml2"),
    ("git", "git"),
    ("grep", "grep"),
    ("sed", "sed"),
    ("awk", "gawk"),
    ("diff", "diffutils"),
    ("find", "findutils"),
    ("curl", "curl"),
    ("dot", "graphviz"),
    ("ffmpeg", "ffmpeg"),
    ("gcc", "gcc"),
    ("make", "make"),
    ("cargo", "rust"),
];

static MISSING: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"(\S+): cannot open shared object file",
        r"fatal error: (\S+): No such file",
        r"([\w.+-]+): (?:command )?not found",
        r"([\w-]+) executable not found",
        r"Bad (git) executable",
        r"No such file or directory: (?:PosixPath\()?'([\w+-]+)'",
    ];
    Regex::new(&patterns.join("|")).unwrap()
});

fn provider(file: &str) -> Option<&'static str> {
    let is_command = |start: &str| !start.contains(['.', '/']) && !start.starts_with("lib");
    let fits = |start: &str| {
        if is_command(start) {
            file == start
        } else {
            file.starts_with(start)
        }
    };
    PROVIDERS
        .iter()
        .find(|(start, _)| fits(start))
        .map(|(_, package)| *package)
}

/// `frames` show what was being done when the failure `said` it.
pub fn hint_for(said: &str, frames: &str) -> Option<Hint> {
    let found = MISSING.captures(said)?;
    let file = found.iter().skip(1).flatten().next()?.as_str();
    match provider(file) {
        // Or the user would meet them one at a time.
        Some("libgl" | "libglib" | "libxcb") if frames.contains("/cv2/") => Some(hint![
            Setting::System,
            format!(" libgl,libglib, for {file} and the other libraries that OpenCV needs")
        ]),
        Some(package) => Some(hint![
            Setting::System,
            format!(" {package}, which has {file}")
        ]),
        // It may as well be a data file.
        None if found[0].starts_with("No such file") && !frames.contains("/subprocess.py") => None,
        None if file.contains(".so") || file.contains(".h") => Some(hint![
            Setting::System,
            format!(" with the conda-forge package that has {file}")
        ]),
        None => Some(hint![
            Setting::System,
            format!(" {file} if conda-forge has that command under its own name, or "),
            Setting::With,
            " the package that has it"
        ]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_library_header_or_command_names_its_package() {
        for (said, package) in [
            (
                "ImportError: libGL.so.1: cannot open shared object file: No such file or directory",
                "libgl",
            ),
            (
                "a.c:1:10: fatal error: libpq-fe.h: No such file or directory",
                "libpq",
            ),
            ("Error: pg_config executable not found.", "libpq"),
            (
                "FileNotFoundError: [Errno 2] No such file or directory: 'git'",
                "git",
            ),
            ("sh: line 1: awk: command not found", "gawk"),
        ] {
            assert!(
                hint_for(said, "")
                    .unwrap()
                    .words(crate::model::hint::Reader::Terminal)
                    .starts_with(&format!("--system {package},")),
                "{said}"
            );
        }
    }

    #[test]
    fn a_missing_data_file_is_no_command() {
        assert_eq!(
            hint_for(
                "FileNotFoundError: [Errno 2] No such file or directory: 'digits'",
                ""
            ),
            None
        );
    }
}
