//! From what the user asked for to setups and trials.

use std::rc::Rc;

use anyhow::Result;

use crate::lab::Lab;
use crate::lab::base::BaseChoice;
use crate::lab::batch::Batch;
use crate::lab::source::Origin;
use crate::lab::trial::{Setup, Trial};
use crate::model::failure::usage;
use crate::model::limits::SWEEP_CELLS;
use crate::model::package::project::{Project, Release};
use crate::model::package::python::Python;
use crate::model::package::target::{Selector, Target};
use crate::model::probe::file::ProbeFile;
use crate::model::trial::experiment::{Adjustments, AsOf, Experiment};

pub struct Wish {
    pub target: Target,
    pub files: Vec<ProbeFile>,
    pub adjustments: Adjustments,
    /// Empty if the user named none.
    pub pythons: Vec<Python>,
    pub origin: Option<Origin>,
    pub runs: u32,
    pub reuse: bool,
}

/// One probe on one Python.
pub type Column<'a> = (&'a ProbeFile, Python);

impl Wish {
    /// Refuses a probe with no bug claim, saying what `lacks` without one.
    pub(super) fn require_claims(&self, lacks: &str) -> Result<()> {
        match self
            .files
            .iter()
            .find(|file| file.probe.claims.bug.is_empty())
        {
            Some(file) => Err(usage(
                format!("{} claims no bug, so there is {lacks}", file.probe.name),
                "add --bug or --fails-with",
            )),
            None => Ok(()),
        }
    }
}

impl Lab {
    /// Where the user named no Python, each probe gets the one that the most releases support.
    pub(super) async fn columns<'a>(
        &self,
        wish: &'a Wish,
        project: Option<&Project>,
        releases: &[Release],
    ) -> Result<Vec<Column<'a>>> {
        let mut columns = Vec::new();
        for file in &wish.files {
            let default = file.python.unwrap_or(Python::DEFAULT);
            if !wish.pythons.is_empty() {
                columns.extend(wish.pythons.iter().map(|python| (file, *python)));
            } else if matches!(self.settings.base, BaseChoice::Image(_)) {
                columns.push((
                    file,
                    self.runtime(&self.settings.base, default)
                        .await?
                        .machine
                        .python,
                ));
            } else {
                let supported = |python| {
                    releases
                        .iter()
                        .filter(|it| {
                            project.is_some_and(|project| project.supports(&it.version, python))
                        })
                        .count()
                };
                // A range keeps the default unless most of it would be blocked, so that its evidence stays comparable.
                let python = if 2 * supported(default) >= releases.len() {
                    default
                } else {
                    default.best_near(supported)
                };
                if python != default {
                    let subject = match releases {
                        [only] => format!("{} {} does", wish.target.package, only.version),
                        _ => "most of these releases do".into(),
                    };
                    self.note(format!(
                        "{subject} not support Python {default}, so Python {python} is used"
                    ));
                }
                columns.push((file, python));
            }
        }
        let cells = columns.len() * releases.len();
        if cells > SWEEP_CELLS {
            return Err(usage(
                format!("that is {cells} cells, and the limit is {SWEEP_CELLS}"),
                "narrow the range, or use --sample or `probe bisect`",
            ));
        }
        Ok(columns)
    }

    pub(super) async fn setups(&self, wish: &Wish, columns: &[Column<'_>]) -> Result<Vec<Setup>> {
        let mut setups = Vec::new();
        for (file, python) in columns {
            let base = self.base_family(&self.settings.base, *python).await?;
            setups.push(Setup {
                probe: Rc::new(file.probe.clone()),
                experiment: Experiment::new(
                    &wish.target.package,
                    file,
                    &wish.adjustments,
                    *python,
                    base,
                ),
                base: self.settings.base.clone(),
                runs: wish.runs,
                reuse: wish.reuse,
            });
        }
        Ok(setups)
    }

    /// Readies the base, and gives the kind that it turned out to be.
    pub(super) async fn base_family(&self, choice: &BaseChoice, python: Python) -> Result<String> {
        let runtime = self.runtime(choice, python).await?;
        match runtime.machine.python {
            actual if actual == python => Ok(runtime.base.family()),
            actual => Err(usage(
                format!("the base has Python {actual}, not {python}"),
                "choose another --base or --python",
            )),
        }
    }

    /// A trial for each release of the target, probe and Python. A bare name is the latest release.
    pub(super) async fn trials(&self, wish: &Wish) -> Result<Vec<Trial>> {
        let package = &wish.target.package;
        let (project, releases, source) = match &wish.origin {
            Some(_) if wish.adjustments.as_of == Some(AsOf::Release) => {
                return Err(usage(
                    "unreleased code has no release day",
                    "give --as-of a date",
                ));
            }
            Some(origin) => {
                let source = Rc::new(self.source(package, origin).await?);
                if wish.target.selector != Selector::Unspecified {
                    self.note("unreleased code brings its own version, so the one in the target is not used");
                }
                (
                    None,
                    vec![Release {
                        version: source.version.clone(),
                        previous: None,
                        yanked: false,
                        uploaded: None,
                    }],
                    Some(source),
                )
            }
            None => {
                // The engine's error can wait: a mistyped target is reported first.
                let (project, _) = tokio::join!(self.project(package), self.engine());
                let project = project?;
                let releases = wish
                    .target
                    .clone()
                    .or_latest()
                    .select(&project, false)?
                    .chosen;
                (Some(project), releases, None)
            }
        };
        let setups = self
            .setups(
                wish,
                &self.columns(wish, project.as_deref(), &releases).await?,
            )
            .await?;
        let trials = releases
            .iter()
            .flat_map(|release| setups.iter().map(move |setup| setup.on(release)));
        Ok(trials
            .map(|trial| Trial {
                source: source.clone(),
                ..trial
            })
            .collect())
    }

    pub(super) async fn only_trial(&self, wish: &Wish) -> Result<Trial> {
        let trials: Result<[Trial; 1], _> = self.trials(wish).await?.try_into();
        trials.map(|[trial]| trial).map_err(|all| {
            let mut probes: Vec<_> = all.iter().map(|it| it.setup.probe.name.as_str()).collect();
            probes.sort_unstable();
            probes.dedup();
            let hint = if probes.len() > 1 {
                format!("choose one with --probe: {}", probes.join(", "))
            } else {
                "name one release and one --python".into()
            };
            usage(
                format!(
                    "`probe {}` takes one probe, release and Python",
                    self.settings.command
                ),
                hint,
            )
        })
    }

    pub async fn run(&self, wish: &Wish) -> Result<Batch> {
        self.batch(self.trials(wish).await?).await
    }
}
