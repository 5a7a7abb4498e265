//! Frees the images and cache files that `probe` made. It never looks at the store.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use crate::lab::Lab;
use crate::model::event::Event;

#[derive(Clone, Copy, Default)]
pub struct Policy {
    pub dry_run: bool,
    pub older_than: Option<Duration>,
    pub max_size: Option<u64>,
}

pub enum Thing {
    Image(String),
    File(PathBuf),
}

pub struct Item {
    pub thing: Thing,
    pub bytes: u64,
    used: SystemTime,
    /// How many layers an image has, so that it goes before the ones that it is built on.
    depth: usize,
}

#[derive(Default)]
pub struct Collected {
    pub freed: Vec<Item>,
    pub kept_bytes: u64,
}

impl Lab {
    /// Our images, each with the bytes that it adds and the last use of it or anything built on it.
    async fn image_items(&self) -> Result<Vec<Item>> {
        let engine = self.engine().await?;
        let mut images = Vec::new();
        for tagged in engine.tagged(&self.repository()).await? {
            let created =
                SystemTime::UNIX_EPOCH + Duration::from_secs(tagged.created.max(0) as u64);
            let used = self
                .cache
                .note_used("used", &tagged.tag)
                .unwrap_or(created)
                .max(created);
            images.extend(
                engine
                    .image(&tagged.tag)
                    .await?
                    .map(|image| (tagged.tag, image, used)),
            );
        }
        let items = images.iter().map(|(tag, image, used)| {
            let below = images.iter().filter(|(_, it, _)| {
                it.layers.len() < image.layers.len() && image.layers.starts_with(&it.layers)
            });
            let above = images
                .iter()
                .filter(|(_, it, _)| it.layers.starts_with(&image.layers));
            Item {
                thing: Thing::Image(tag.clone()),
                bytes: image
                    .size
                    .saturating_sub(below.map(|(_, it, _)| it.size).max().unwrap_or(0)),
                used: above.map(|(_, _, used)| *used).max().unwrap_or(*used),
                depth: image.layers.len(),
            }
        });
        Ok(items.collect())
    }

    /// With no limit in the policy, frees everything but what running commands have used.
    pub async fn gc(&self, policy: Policy) -> Result<Collected> {
        let mut items = match self.engine().await {
            Ok(_) => self.image_items().await?,
            Err(error) => {
                self.warn(format!("images are left alone: {error}"));
                Vec::new()
            }
        };
        // The digests that official bases are held to are a decision, not a cache.
        let entries = ["files", "notes"]
            .iter()
            .flat_map(|folder| self.cache.entries(folder));
        let files = entries.filter(|entry| {
            !entry
                .path
                .parent()
                .is_some_and(|it| it.ends_with("notes/pins"))
        });
        items.extend(files.map(|entry| Item {
            thing: Thing::File(entry.path),
            bytes: entry.size,
            used: entry.used,
            depth: 0,
        }));
        items.sort_by_key(|item| (item.used, std::cmp::Reverse(item.depth)));

        // Image times are whole seconds.
        let busy_since = self
            .cache
            .busy_since()
            .map(|it| it - Duration::from_secs(1));
        let mut collected = Collected {
            freed: Vec::new(),
            kept_bytes: items.iter().map(|item| item.bytes).sum(),
        };
        for item in items {
            let too_old = policy
                .older_than
                .map(|age| item.used.elapsed().unwrap_or_default() >= age);
            let too_much = policy.max_size.map(|size| collected.kept_bytes > size);
            let is_due = (too_old, too_much) == (None, None)
                || too_old == Some(true)
                || too_much == Some(true);
            if !is_due || busy_since.is_some_and(|since| item.used >= since) {
                continue;
            }
            let is_gone = match &item.thing {
                _ if policy.dry_run => true,
                Thing::Image(tag) => {
                    self.emit(Event::Preparing(format!("removing {tag}")));
                    self.engine().await?.remove_image(tag).await?
                }
                Thing::File(path) => std::fs::remove_file(path).is_ok(),
            };
            if is_gone {
                collected.kept_bytes -= item.bytes;
                collected.freed.push(item);
            }
        }
        if !policy.dry_run && busy_since.is_none() {
            self.cache
                .entries("locks")
                .iter()
                .for_each(|entry| drop(std::fs::remove_file(&entry.path)));
        }
        Ok(collected)
    }
}
