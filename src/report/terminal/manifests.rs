//! The plan of a sweep on a cluster, as YAML.

use anyhow::Result;

use crate::ops::cluster::sweep::ClusterPlan;
use crate::report::escape::visible;
use crate::report::terminal::searches;

/// The cells as comments, then a document for each manifest.
pub fn render(plan: &ClusterPlan) -> Result<String> {
    let mut text = String::new();
    for line in visible(&searches::plan(&plan.cells)).lines() {
        text += &format!("# {}\n", line.trim());
    }
    for manifest in &plan.manifests {
        text += &format!("---\n{}", serde_saphyr::to_string(manifest)?);
    }
    Ok(text)
}
