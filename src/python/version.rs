//! Which Python to use where the user named none.

use crate::model::package::project::{Project, Release};
use crate::model::package::python::Python;

/// `default`, unless most of `releases` would be blocked on it. Keeping it keeps evidence comparable.
pub fn python_for(project: &Project, releases: &[Release], default: Python) -> Python {
    let supported = |python| {
        let supporting = releases
            .iter()
            .filter(|release| project.supports(&release.version, python));
        supporting.count()
    };
    if 2 * supported(default) >= releases.len() {
        default
    } else {
        default.best_near(supported)
    }
}
