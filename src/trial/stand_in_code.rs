//! Builds unreleased code, and shows it to the resolver in place of its releases.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use pep440_rs::Version;

use crate::model::folder::source::Place;
use crate::model::package::lock::Locked;
use crate::model::package::project::{File, Project};
use crate::model::package::requirement::{Requirement, normalise};
use crate::model::trial::experiment::Experiment;
use crate::model::trial::outcome::Reason;
use crate::model::trial::step::StepResult;
use crate::python::resolver::filter::IndexFilter;
use crate::python::wheel::Metadata;
use crate::trial::folder_code::{FolderCode, OwnPackage};
use crate::trial::locked::LockedEnvironment;
use crate::trial::locker::{BuiltSource, Locker};
use crate::trial::namesakes::keep_out_namesakes;
use crate::trial::unreleased::UnreleasedCode;

/// Takes out the paths of the folder's own packages and the bounds that give way. Gives the names that are needed.
fn fit_requirements(metadata: &mut Metadata, folder: &FolderCode) -> Vec<String> {
    let mut names = Vec::new();
    for text in &mut metadata.requires {
        if let Some(place) = Place::of(text)
            && let Some(name) = place
                .name
                .as_ref()
                .filter(|it| folder.packages.contains_key(*it))
            && let Ok(plain) = place.as_requirement(name)
        {
            *text = plain.to_string();
        }
        if let Ok(wanted) = text.parse::<Requirement>() {
            if folder.loosened.contains(wanted.name()) {
                *text = wanted.unbounded().to_string();
            }
            names.push(wanted.name().to_owned());
        }
    }
    names
}

impl Locker {
    async fn add_stand_in(
        &self,
        outer: &LockedEnvironment,
        (name, own): (&str, &OwnPackage),
        code: &UnreleasedCode,
        filter: &mut IndexFilter,
    ) -> StepResult<(Version, BuiltSource)> {
        let entry = Locked {
            name: name.to_owned(),
            version: code.version.clone(),
            file: own.file.clone(),
            sha256: own.content.sha256.clone(),
            build_for: None,
            sister: false,
            compiled: false,
            alternates: Vec::new(),
        };
        let built = if entry.is_wheel() {
            let metadata = Metadata::in_wheel(fs::File::open(&own.content.path)?)?;
            BuiltSource {
                metadata,
                ..BuiltSource::default()
            }
        } else {
            self.build_source(outer, &entry, filter.cutoff).await?
        };
        let Ok(version) = built.metadata.version.parse::<Version>() else {
            let detail = format!("`{}` is not a version", built.metadata.version);
            return Err(Reason::BuildFailed.because(detail).into());
        };
        let file = File {
            name: entry.file.clone(),
            sha256: Some(entry.sha256),
            ..File::default()
        };
        let files = BTreeMap::from([(version.clone(), vec![file])]);
        filter.stand_ins.insert(
            name.into(),
            Arc::new(Project {
                name: entry.name,
                files,
            }),
        );
        filter.exempt.push((name.into(), version.clone()));
        filter.metadata.insert(entry.file, built.metadata.clone());
        Ok((version, built))
    }

    /// Gives the code's version, and how each of its packages that is needed was built.
    pub(super) async fn stand_in(
        &self,
        outer: &LockedEnvironment,
        experiment: &Experiment,
        code: &UnreleasedCode,
        filter: &mut IndexFilter,
    ) -> StepResult<(Version, BTreeMap<String, BuiltSource>)> {
        let package = &experiment.package;
        let own = OwnPackage {
            file: code.file.clone(),
            content: code.content.clone(),
        };
        let (version, built) = self
            .add_stand_in(outer, (package, &own), code, filter)
            .await?;
        let real_name = normalise(&built.metadata.name);
        let mut all = BTreeMap::from([(package.clone(), built)]);
        let Some(folder) = &code.folder else {
            return Ok((version, all));
        };
        let mut needed = Vec::from_iter(
            experiment
                .requirements
                .iter()
                .map(|it| it.name().to_owned()),
        );
        needed.extend(
            filter
                .metadata
                .get_mut(&own.file)
                .into_iter()
                .flat_map(|it| fit_requirements(it, folder)),
        );
        while let Some(name) = needed.pop() {
            if let Some(other) = folder
                .packages
                .get(&name)
                .filter(|_| !all.contains_key(&name))
            {
                let (_, built) = self
                    .add_stand_in(outer, (&name, other), code, filter)
                    .await?;
                needed.extend(
                    filter
                        .metadata
                        .get_mut(&other.file)
                        .into_iter()
                        .flat_map(|it| fit_requirements(it, folder)),
                );
                all.insert(name, built);
            }
        }
        let public = self.resolver.get().await?.public_index().await?;
        keep_out_namesakes(
            folder,
            real_name,
            &*self.index.get().await?,
            &public,
            filter,
        )?;
        Ok((version, all))
    }
}
