//! The package that a module comes from, as far as its name tells.

use crate::model::package::requirement::normalise;

/// Modules whose package has another name.
const KNOWN: [(&str, &str); 24] = [
    ("attr", "attrs"),
    ("bs4", "beautifulsoup4"),
    ("bson", "pymongo"),
    ("Crypto", "pycryptodome"),
    ("cv2", "opencv-python"),
    ("dateutil", "python-dateutil"),
    ("docx", "python-docx"),
    ("dotenv", "python-dotenv"),
    ("fitz", "pymupdf"),
    ("git", "gitpython"),
    ("grpc", "grpcio"),
    ("jose", "python-jose"),
    ("jwt", "pyjwt"),
    ("mpl_toolkits", "matplotlib"),
    ("MySQLdb", "mysqlclient"),
    ("OpenSSL", "pyopenssl"),
    ("PIL", "pillow"),
    ("pkg_resources", "setuptools"),
    ("rest_framework", "djangorestframework"),
    ("serial", "pyserial"),
    ("skimage", "scikit-image"),
    ("sklearn", "scikit-learn"),
    ("yaml", "pyyaml"),
    ("zmq", "pyzmq"),
];

/// The package that a top-level module is likeliest to come from.
pub fn package_of(module: &str) -> Option<String> {
    let known = KNOWN
        .iter()
        .find(|(own, _)| own.eq_ignore_ascii_case(module));
    normalise(known.map_or(module, |(_, package)| package))
}

/// Whether `package` is likely to provide `import`, which may be dotted.
pub fn provides(package: &str, import: &str) -> bool {
    let top = import.split('.').next().unwrap_or(import);
    if KNOWN.contains(&(top, package)) {
        return true;
    }
    let stem = package
        .trim_end_matches("-binary")
        .trim_end_matches("-headless")
        .trim_end_matches("-slim");
    let dashed = import.to_lowercase().replace('_', "-");
    let mut prefixes = dashed
        .match_indices('.')
        .map(|(dot, _)| &dashed[..dot])
        .chain([dashed.as_str()]);
    KNOWN.contains(&(top, stem))
        || prefixes.any(|prefix| [package, stem].contains(&prefix.replace('.', "-").as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_provides_its_usual_modules() {
        for (package, import) in [
            ("pyyaml", "yaml.safe_load"),
            ("typing-extensions", "typing_extensions"),
            ("google-cloud-storage", "google.cloud.storage.Client"),
            ("psycopg2-binary", "psycopg2"),
        ] {
            assert!(provides(package, import), "{package}");
        }
        assert!(!provides("pytest-cov", "pytest"));
    }
}
