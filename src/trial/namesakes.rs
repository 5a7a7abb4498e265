//! Keeps a public package from being installed in place of a project's own of the same name.

use std::collections::BTreeSet;

use anyhow::Result;
use url::Url;

use crate::host::http::shown;
use crate::model::failure::{Failure, usage};
use crate::model::folder::source::Source;
use crate::model::hint::{Hint, hint};
use crate::model::setting::Setting;
use crate::python::index::interface::Index;
use crate::python::resolver::filter::{IndexFilter, Withheld};
use crate::trial::folder_code::FolderCode;

const CHECK_OUT: &str = "put its source in a folder of the project, and depend on that path";

fn name_the_index() -> Hint {
    hint![
        "set UV_INDEX to that index's address, or name it with ",
        Setting::IndexUrl
    ]
}

/// With no login and no path, which may hold a token.
fn host_of(address: &str) -> String {
    Url::parse(address).map_or("a folder of files".into(), |url| shown(&url))
}

/// `built_name` is what the project's build calls it, and `public` the index that needs no naming.
pub fn keep_out_namesakes(
    code: &FolderCode,
    built_name: Option<String>,
    index: &dyn Index,
    public: &str,
    filter: &mut IndexFilter,
) -> Result<()> {
    let is_public = |address: &str| address.trim_end_matches('/') == public.trim_end_matches('/');
    if let Some(other) = code
        .indexes
        .iter()
        .find(|it| !is_public(it) && !index.has_address(it))
    {
        return Err(usage(
            format!(
                "the project takes packages from {}, which is not among your indexes",
                host_of(other)
            ),
            name_the_index(),
        ));
    }
    let mut withhold = |name: &String, why: String, hint: Hint, unless_it_has| {
        let failure = Failure::of(&usage(format!("the dependency `{name}` {why}"), hint));
        filter.withheld.insert(
            name.clone(),
            Withheld {
                failure,
                unless_it_has,
            },
        );
    };
    for (name, source) in &code.sources {
        let why = match source {
            Source::Index { url, .. } if is_public(url) || index.bind(name, url) => continue,
            Source::Index { url, hashes } => {
                let why = format!(
                    "comes from {}, which is not among your indexes",
                    host_of(url)
                );
                withhold(name, why, name_the_index(), hashes.clone());
                continue;
            }
            Source::Folder(_) => {
                "comes from a folder that is missing, or is neither in the checkout nor beside it"
            }
            Source::Repository => "comes from a repository, which is not fetched",
            Source::File => "comes from a file or an address, which is not followed",
        };
        withhold(name, why.into(), CHECK_OUT.into(), BTreeSet::new());
    }
    if let Some(name) = built_name {
        let why = "is the project itself, whose name only its build tells".into();
        withhold(
            &name,
            why,
            "write that name out in setup.py".into(),
            BTreeSet::new(),
        );
    }
    // One that is needed has been built by now, and stands in for any release.
    for name in code.packages.keys() {
        let why = "is a folder of the project, which only a released package asks for".into();
        withhold(
            name,
            why,
            hint!["add ", Setting::With, format!(" {name}")],
            BTreeSet::new(),
        );
    }
    Ok(())
}
