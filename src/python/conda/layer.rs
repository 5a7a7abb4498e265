//! System packages as one layer on a base, and the variables by which programs find them.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::host::blob::Blob;
use crate::host::http::Http;
use crate::host::tree_tar::{TreeTar, stays_inside};
use crate::model::package::base::{Base, PREFIX, Pin};
use crate::model::package::system::{SYSTEM_PREFIX, SystemPackage};
use crate::python::conda::archive::add_package;
use crate::python::conda::channel::download_all;
use crate::python::local_base::INSTALLED_AT;

/// Every file slows each later build on Docker.
const LEFT_OUT: [&str; 8] = [
    "info/",
    "site-packages/",
    "share/doc/",
    "share/man/",
    "share/info/",
    "share/locale/",
    "man/",
    "etc/conda/",
];
/// The `local` base's own packages whose headers Python.h needs, and which the base leaves out.
const WITH_HEADERS: [&str; 3] = ["/python-3", "/libpython-3", "/libxcrypt-"];

#[derive(Serialize)]
pub struct SystemLayer {
    packages: Vec<Pin>,
    /// Of these, only the headers are taken.
    headers: Vec<Pin>,
    is_for_compiling: bool,
}

pub struct DownloadedLayer {
    packages: Vec<Blob>,
    headers: Vec<Blob>,
}

impl SystemLayer {
    pub fn of(packages: &[SystemPackage]) -> Self {
        Self {
            packages: packages.iter().map(|package| package.pin.clone()).collect(),
            headers: Vec::new(),
            is_for_compiling: false,
        }
    }

    pub fn for_compiling(packages: &[SystemPackage], base: &Base) -> Self {
        let mut headers = base.pins.clone();
        headers.retain(|pin| WITH_HEADERS.iter().any(|name| pin.file.contains(name)));
        Self {
            headers,
            is_for_compiling: true,
            ..Self::of(packages)
        }
    }

    pub fn is_empty(&self) -> bool {
        self.packages.is_empty()
    }

    /// `env` with what finds this layer. The environment's own commands still come first.
    pub fn variables(&self, mut env: BTreeMap<String, String>) -> BTreeMap<String, String> {
        if self.is_empty() {
            return env;
        }
        let own = format!("{PREFIX}/bin:");
        let path = env.entry("PATH".into()).or_default();
        *path = match path.strip_prefix(&own) {
            Some(rest) => format!("{own}{SYSTEM_PREFIX}/bin:{rest}"),
            None => format!("{SYSTEM_PREFIX}/bin:{path}"),
        };
        let mut folders = vec![("LD_LIBRARY_PATH", "lib")];
        if self.is_for_compiling {
            folders.extend([
                ("CPATH", "include"),
                ("LIBRARY_PATH", "lib"),
                ("PKG_CONFIG_PATH", "lib/pkgconfig"),
            ]);
            // In place of those that Python was built with, whose flags may name another system's folders.
            let tools = [
                ("CC", "gcc"),
                ("CXX", "g++"),
                ("LDSHARED", "gcc -shared"),
                ("LDCXXSHARED", "g++ -shared"),
            ];
            env.extend(tools.map(|(name, program)| (name.into(), program.into())));
        }
        for (name, folder) in folders {
            let earlier = env
                .get(name)
                .map(|value| format!(":{value}"))
                .unwrap_or_default();
            env.insert(name.into(), format!("{SYSTEM_PREFIX}/{folder}{earlier}"));
        }
        env
    }

    pub async fn download(&self, http: &Http) -> Result<DownloadedLayer> {
        let (packages, headers) = tokio::try_join!(
            download_all(http, &self.packages),
            download_all(http, &self.headers)
        )?;
        Ok(DownloadedLayer { packages, headers })
    }
}

fn in_system_prefix(source: &str) -> Option<String> {
    let is_wanted =
        stays_inside(source) && !LEFT_OUT.iter().any(|folder| source.starts_with(folder));
    is_wanted.then(|| format!("{}/{source}", &SYSTEM_PREFIX[1..]))
}

fn as_header_of_the_base(source: &str) -> Option<String> {
    (stays_inside(source) && source.starts_with("include/"))
        .then(|| format!("{}/{source}", &INSTALLED_AT[1..]))
}

impl DownloadedLayer {
    pub fn add_to(&self, layer: &mut TreeTar<impl Write>) -> Result<()> {
        for package in &self.packages {
            add_package(package, SYSTEM_PREFIX, &in_system_prefix, layer)
                .context("cannot unpack a system package")?;
        }
        for package in &self.headers {
            add_package(package, INSTALLED_AT, &as_header_of_the_base, layer)
                .context("cannot unpack Python's headers")?;
        }
        Ok(())
    }
}
