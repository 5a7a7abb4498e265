//! A sweep whose trials are made by the workers of a Kubernetes Job.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::host::cluster::kubernetes::KubernetesJob;
use crate::host::cluster::manifests::JobSpec;
use crate::host::system::random_token;
use crate::model::failure::usage;
use crate::model::limits::GIB;
use crate::model::package::base::BaseKind;
use crate::model::package::python::Python;
use crate::model::search::shard::Shard;
use crate::model::trial::record::Operation;
use crate::model::trial::resources::Limits;
use crate::model::units::show_size;
use crate::ops::cluster::worker_settings::{WorkerProxy, WorkerSettings};
use crate::ops::parts::SearchParts;
use crate::ops::releases::sweep::{Matrix, PlannedCell, SweepRequest, SweepResult, matrix};
use crate::ops::session::{Session, SessionSettings};
use crate::sandbox::base_choice::BaseChoice;
use crate::trial::planner::Planner;
use crate::trial::remote::pool::Pool;
use crate::trial::runner::Runner;

/// The release workflow names the image that it publishes.
const RELEASED_IMAGE: Option<&str> = option_env!("PROBE_RELEASED_WORKER_IMAGE");
const DEFAULT_JOBS: usize = 2;
/// For `probe`, uv and the compiling of bytecode.
const WORKERS_OWN_MEMORY: u64 = GIB;

pub struct ClusterRequest {
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub workers: usize,
    pub image: Option<String>,
    pub cpus: f64,
    pub memory: Option<u64>,
    pub is_privileged: bool,
    pub proxy: WorkerProxy,
    pub wait_for_room: Duration,
}

pub struct ClusterPlan {
    pub cells: Vec<PlannedCell>,
    pub manifests: Vec<Value>,
}

impl ClusterRequest {
    fn image(&self) -> Option<&str> {
        self.image.as_deref().or(RELEASED_IMAGE)
    }
}

async fn matrix_with_no_engine<'a>(
    parts: SearchParts<'_>,
    request: &'a SweepRequest,
) -> Result<Matrix<'a>> {
    if matches!(parts.planner.base(), BaseChoice::Image(_)) && request.trials.pythons.is_empty() {
        return Err(usage(
            "the plan is made before any worker has seen the base image, so its Python is not known",
            "name it with --python",
        ));
    }
    matrix(parts, request).await
}

/// The first Python of each worker's share. No worker is without a cell.
pub fn pythons_of_workers(cells: &[PlannedCell], most: usize) -> Vec<Python> {
    let shards = Shard::all(most.min(cells.len()));
    shards.map(|shard| shard.part_of(cells)[0].python).collect()
}

fn job_spec(
    session: &Session,
    settings: &SessionSettings,
    request: &SweepRequest,
    cluster: &ClusterRequest,
    matrix: &Matrix,
    workers: usize,
) -> Result<JobSpec> {
    let mut given =
        WorkerSettings::gather(settings, &matrix.project, &cluster.proxy, &session.events)?;
    let pythons = BTreeSet::from_iter(matrix.columns.iter().map(|column| column.python));
    given.add_pins(settings, &session.cache, &pythons);
    let (mut run_memory, mut run_cpus) = (0, 0.0_f64);
    for file in &request.trials.files {
        let limits = Limits::default()
            .with(&file.sandbox)
            .with(&request.trials.adjustments.sandbox);
        run_memory = run_memory.max(limits.memory.saturating_add(limits.tmp));
        run_cpus = run_cpus.max(limits.cpus);
    }
    let jobs = settings.engine.jobs.unwrap_or(DEFAULT_JOBS);
    let enough_memory = run_memory
        .saturating_mul(jobs as u64)
        .saturating_add(WORKERS_OWN_MEMORY);
    if cluster.memory.is_some_and(|memory| memory < enough_memory) {
        session.events.note(format!(
            "a worker may need {} for its runs; if it passes --worker-memory, the sweep stops",
            show_size(enough_memory)
        ));
    }
    Ok(JobSpec {
        name: format!("probe-{}", &random_token()[..10]),
        image: cluster.image().unwrap_or("IMAGE").to_owned(),
        workers,
        jobs,
        cpus_reserved: cluster.cpus,
        cpus_at_most: cluster.cpus.max(run_cpus * jobs as f64),
        memory: cluster.memory.unwrap_or(enough_memory),
        is_privileged: cluster.is_privileged,
        variables: given.variables,
        secrets: given.secrets,
    })
}

/// Needs no cluster.
pub async fn plan(
    session: &Session,
    settings: &SessionSettings,
    request: &SweepRequest,
    cluster: &ClusterRequest,
) -> Result<ClusterPlan> {
    let matrix = matrix_with_no_engine(session.search_parts(), request).await?;
    if cluster.image().is_none() {
        session
            .events
            .note("this build of probe has no image of its own, so a sweep needs --worker-image");
    }
    let cells = matrix.planned_cells();
    let workers = pythons_of_workers(&cells, cluster.workers).len();
    let spec = job_spec(session, settings, request, cluster, &matrix, workers)?;
    Ok(ClusterPlan {
        cells,
        manifests: spec.shown(cluster.namespace.as_deref()),
    })
}

pub async fn sweep(
    session: &Session,
    settings: &SessionSettings,
    request: &SweepRequest,
    cluster: &ClusterRequest,
) -> Result<SweepResult> {
    let Session {
        planner, runner, ..
    } = session;
    if cluster.image().is_none() {
        return Err(usage(
            "this build of probe has no worker image of its own",
            "name one with --worker-image; docs/kubernetes.md says how to build it",
        ));
    }
    let matrix = matrix_with_no_engine(session.search_parts(), request).await?;
    let pythons = pythons_of_workers(&matrix.planned_cells(), cluster.workers);
    // A shard of a small sweep may be empty.
    if pythons.is_empty() {
        return Ok(SweepResult::default());
    }
    for column in &matrix.columns {
        session
            .store
            .check_writable(&matrix.project.name, &column.file.probe.name)?;
    }
    let spec = job_spec(session, settings, request, cluster, &matrix, pythons.len())?;
    let job = KubernetesJob::new(
        cluster.context.as_deref(),
        cluster.namespace.as_deref(),
        spec,
    )
    .await?;
    let job = session.job.borrow_mut().insert(Rc::new(job)).clone();
    job.start().await?;
    session.events.preparing(format!(
        "waiting for the workers of the {}",
        job.description()
    ));

    let pool = Pool::new(
        &*job,
        runner,
        planner.base().clone(),
        &pythons,
        cluster.wait_for_room,
    );
    let result = sweep_on(&pool, planner, runner, request, &matrix).await;
    for (python, base) in pool.bases() {
        let official = &settings.engine.official;
        // So that the next sweep has the same base, and can reuse these records.
        if base.kind == BaseKind::Official && official.held_digest(&session.cache, python).is_none()
        {
            let _ = official.hold_digest(&session.cache, python, &base.digest);
        }
    }
    result
}

pub async fn sweep_on(
    pool: &Pool<'_>,
    planner: &Planner,
    runner: &Runner,
    request: &SweepRequest,
    matrix: &Matrix<'_>,
) -> Result<SweepResult> {
    let sweeping = async {
        let base = pool.first_base().await?;
        let mut setups = Vec::new();
        for column in &matrix.columns {
            setups.push(planner.setup(&request.trials, column, &base, Operation::Sweep));
        }
        matrix.test(runner, pool, &setups).await
    };
    Box::pin(pool.during(sweeping)).await
}
