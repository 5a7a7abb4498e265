//! Locks system packages, and has the sandbox lay them on a runtime.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

use crate::host::cache::Cache;
use crate::host::http::Http;
use crate::host::lazy::Lazy;
use crate::host::tasks::blocking;
use crate::model::digest;
use crate::model::event::Events;
use crate::model::failure::usage;
use crate::model::hint::hint;
use crate::model::package::base::Libc;
use crate::model::package::system::{SystemPackage, name_in_spec};
use crate::model::setting::Setting;
use crate::model::trial::outcome::Reason;
use crate::model::trial::step::StepResult;
use crate::python::conda::channel::list_of;
use crate::python::conda::layer::SystemLayer;
use crate::python::conda::solve::{SystemRequest, solve};
use crate::sandbox::environment::Runtime;
use crate::sandbox::interface::LazySandbox;

/// Later versions of GCC refuse much old C, and need a newer C++ library than bases have.
const COMPILER: [&str; 5] = ["gcc=12", "gxx=12", "binutils", "make", "pkg-config"];

#[derive(Clone)]
pub struct SystemSupplier {
    pub http: Lazy<Arc<Http>>,
    pub sandbox: LazySandbox,
    pub cache: Arc<Cache>,
    pub events: Events,
}

impl SystemSupplier {
    pub async fn lock(
        &self,
        specs: &[String],
        runtime: &Runtime,
    ) -> StepResult<Vec<SystemPackage>> {
        self.lock_beside(specs.to_vec(), &[], runtime).await
    }

    /// The `installed` packages again, with a compiler.
    pub async fn lock_compiler(
        &self,
        installed: &[SystemPackage],
        runtime: &Runtime,
    ) -> StepResult<Vec<SystemPackage>> {
        let mut specs = Vec::from_iter(installed.iter().map(|package| package.name.clone()));
        for tool in COMPILER {
            if !installed
                .iter()
                .any(|package| package.name == name_in_spec(tool))
            {
                specs.push(tool.into());
            }
        }
        self.lock_beside(specs, installed, runtime).await
    }

    async fn lock_beside(
        &self,
        specs: Vec<String>,
        kept: &[SystemPackage],
        runtime: &Runtime,
    ) -> StepResult<Vec<SystemPackage>> {
        if specs.is_empty() {
            return Ok(Vec::new());
        }
        let Libc::Glibc(glibc) = runtime.machine.libc else {
            return Err(usage(
                "system packages need a base with glibc",
                hint!["choose another ", Setting::Base],
            )
            .into());
        };
        let mut preferred = Vec::from_iter(kept.iter().map(|package| package.pin.clone()));
        for pin in &runtime.base.pins {
            // The base's C library is not the one that a compiler should link against.
            let is_kept = kept.iter().any(|package| {
                pin.file.rsplitn(3, '-').last() == package.pin.file.rsplitn(3, '-').last()
            });
            if !is_kept && !pin.file.contains("/sysroot_") {
                preferred.push(pin.clone());
            }
        }
        let solved = self
            .solve_once(
                SystemRequest {
                    specs,
                    glibc,
                    preferred,
                },
                runtime,
            )
            .await?;
        solved.map_err(|why| {
            Reason::Unresolvable
                .because(format!("the system packages do not fit together: {why}"))
                .into()
        })
    }

    async fn solve_once(
        &self,
        request: SystemRequest,
        runtime: &Runtime,
    ) -> Result<Result<Vec<SystemPackage>, String>> {
        let _only = self.cache.exclusive("system packages").await?;
        let (http, mut lists) = (self.http.get().await?, Vec::new());
        for subdir in [runtime.machine.arch.subdir(), "noarch"] {
            lists.push((subdir, list_of(&http, &self.cache, subdir).await?));
        }
        let key = digest::of_json(&(&request, &lists[0].1.sha256, &lists[1].1.sha256));
        if let Some(known) = self.cache.note("system", &key) {
            return Ok(known);
        }
        self.events.preparing("choosing system packages".to_owned());
        let solved = blocking(move || solve(&lists, &request)).await?;
        self.cache.put_note("system", &key, &solved)?;
        Ok(solved)
    }

    pub async fn lay_on(&self, runtime: &Rc<Runtime>, layer: &SystemLayer) -> Result<Rc<Runtime>> {
        if layer.is_empty() {
            return Ok(runtime.clone());
        }
        self.sandbox.get().await?.with_system(runtime, layer).await
    }
}
