//! The BM25 index. It only proposes ids, and so does [what it has not caught up with](super::stale).

use std::collections::BTreeSet;
use std::fs;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use tantivy::collector::TopDocs;
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy, NoMergePolicy};
use tantivy::query::BooleanQuery;
use tantivy::schema::{FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::{Index, IndexReader, IndexWriter, ReloadPolicy, TantivyDocument, TantivyError, Term};

use super::Store;
use super::meta::Meta;
use super::stale::{token, tokens};
use super::unsynced::Unsynced;
use crate::model::{EpisodeId, ProjectId};
use crate::support::add_new;
use crate::support::home::create_private_dir;

const ID: Field = Field::from_field_id(0);
const TERMS: Field = Field::from_field_id(1);
/// A person's search ranks what is not indexed below all that is, so it leaves no more than this.
const STALE_AT_A_SEARCH: u32 = 24;
/// The most that a hook indexes, or merges, at once.
const HOOK_BATCH: u32 = 1000;
const HAS_INDEX: Meta = Meta::Setting("has index");

fn word(token: u32) -> String {
    format!("{token:x}")
}

/// tantivy panics on some damaged files.
fn or_damaged<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(anyhow!("the search index is damaged")))
}

fn schema() -> Schema {
    let indexing =
        TextFieldIndexing::default().set_tokenizer("whitespace").set_index_option(IndexRecordOption::WithFreqs);
    let mut schema = Schema::builder();
    schema.add_i64_field("id", INDEXED | FAST);
    schema.add_text_field("terms", TextOptions::default().set_indexing_options(indexing));
    schema.build()
}

impl Store {
    fn index_folder(&self) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join("index"))
    }

    fn index_exists(&self) -> bool {
        self.index_folder().map_or(self.index.get().is_some(), |folder| folder.join("meta.json").exists())
    }

    fn open_index(&self) -> Result<Index> {
        match self.index_folder() {
            Some(folder) => Unsynced::open(folder)
                .and_then(Index::open)
                .context("the search index is damaged; `onceburned doctor --repair` rebuilds it"),
            None => Ok(self.index.get_or_init(|| Index::create_in_ram(schema())).clone()),
        }
    }

    /// The episodes likeliest to match `terms`, best first, then those that are not indexed yet.
    pub fn propose(&self, projects: &[ProjectId], terms: &[String], limit: usize) -> Result<Vec<EpisodeId>> {
        let wanted = projects.iter().flat_map(|&project| terms.iter().map(move |term| token(project, term))).collect();
        let mut ids = match self.index_exists().then(|| or_damaged(|| self.query_index(&wanted, limit))) {
            Some(Ok(ids)) => ids,
            Some(Err(_)) => self.discard_index().map(|()| Vec::new())?,
            None => Vec::new(),
        };
        add_new(&mut ids, &self.propose_stale(&wanted, limit)?, usize::MAX);
        Ok(ids)
    }

    fn can_be_queried(&self) -> bool {
        self.index_exists() && or_damaged(|| self.query_index(&[0].into(), 1)).is_ok()
    }

    fn query_index(&self, wanted: &BTreeSet<u32>, limit: usize) -> Result<Vec<EpisodeId>> {
        let reader: IndexReader = self.open_index()?.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        let searcher = reader.searcher();
        let tokens = wanted.iter().map(|&token| Term::from_field_text(TERMS, &word(token)));
        let hits = searcher.search(
            &BooleanQuery::new_multiterms_query(tokens.collect()),
            &TopDocs::with_limit(limit).order_by_score(),
        )?;
        let id = |at: tantivy::DocAddress| {
            Ok(searcher
                .segment_reader(at.segment_ord)
                .fast_fields()
                .i64("id")?
                .first(at.doc_id)
                .map(EpisodeId)
                .unwrap_or_default())
        };
        hits.into_iter().map(|(_, at)| id(at)).collect()
    }

    /// The next update builds it anew.
    pub fn discard_index(&self) -> Result<()> {
        match self.index_folder().filter(|folder| folder.exists()) {
            Some(folder) => fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display())),
            None => Ok(()),
        }
    }

    fn index_is_lost(&self) -> Result<bool> {
        Ok(!self.index_exists() && self.meta(HAS_INDEX)?.is_some())
    }

    /// Indexes one bounded batch, if that is worth it and no other process is at it.
    pub fn update_index(&self) -> Result<()> {
        if !self.is_worth_indexing()? && !self.index_is_lost()? {
            return Ok(());
        }
        let Some(mut writer) = self.index_writer(Duration::ZERO)? else { return Ok(()) };
        let mut policy = LogMergePolicy::default();
        policy.set_min_num_segments(4);
        policy.set_min_layer_size(64);
        policy.set_max_docs_before_merge(2 * HOOK_BATCH as usize);
        writer.set_merge_policy(Box::new(policy));
        self.index_batch(&mut writer, HOOK_BATCH)?;
        Ok(writer.wait_merging_threads()?)
    }

    /// Indexes everything, into one segment that keeps no trace of deleted episodes.
    pub fn complete_index(&self) -> Result<()> {
        let mut writer = self
            .index_writer(Duration::from_secs(10))?
            .context("another process is writing the search index; try again")?;
        writer.set_merge_policy(Box::new(NoMergePolicy));
        while self.index_batch(&mut writer, 50_000)? {}
        let segments = writer.index().searchable_segment_metas()?;
        if segments.len() > 1 || segments.iter().any(|segment| segment.has_deletes()) {
            let ids: Vec<_> = segments.into_iter().map(|segment| segment.id()).collect();
            writer.merge(&ids).wait()?;
        }
        writer.garbage_collect_files().wait()?;
        Ok(writer.wait_merging_threads()?)
    }

    /// For a command that is about to search: it sees every episode afterwards.
    pub fn catch_up_index(&self) -> Result<()> {
        if self.index_exists() && !self.can_be_queried() {
            self.discard_index()?;
        }
        if self.count_stale(STALE_AT_A_SEARCH + 1)? > STALE_AT_A_SEARCH || self.index_is_lost()? {
            self.complete_index()
        } else {
            Ok(())
        }
    }

    pub fn check_index(&self) -> Result<()> {
        anyhow::ensure!(!self.index_is_lost()?, "the search index is missing");
        anyhow::ensure!(
            !self.index_exists() || or_damaged(|| Ok(self.open_index()?.validate_checksum()?.is_empty()))?,
            "the search index is damaged"
        );
        Ok(())
    }

    /// `None` if another process has it for longer than `patience`.
    fn index_writer(&self, patience: Duration) -> Result<Option<IndexWriter>> {
        if !self.can_be_queried() {
            // In this order, a crash between the two leaves nothing unindexed. Under the store's lock, two processes do
            // not both start an index.
            self.write(|| {
                self.run("DELETE FROM stale", [])?;
                self.run("INSERT INTO stale (episode) SELECT id FROM episodes", [])?;
                self.set_meta(HAS_INDEX, 1, None)
            })?;
            self.write(|| match self.index_folder().filter(|_| !self.can_be_queried()) {
                Some(folder) => {
                    self.discard_index()?;
                    create_private_dir(&folder)?;
                    Ok(Index::create_in_dir(folder, schema()).map(drop)?)
                }
                None => Ok(()),
            })?;
        }
        let index = self.open_index()?;
        let started = Instant::now();
        loop {
            match index
                .writer_with_options(IndexWriterOptions::builder().num_worker_threads(1).num_merge_threads(1).build())
            {
                Err(TantivyError::LockFailure(..)) if started.elapsed() < patience => {
                    std::thread::sleep(Duration::from_millis(20))
                }
                Err(TantivyError::LockFailure(..)) => return Ok(None),
                writer => {
                    // A writer that was killed may have left a file with the name that this one will want.
                    let writer = writer?;
                    writer.garbage_collect_files().wait()?;
                    return Ok(Some(writer));
                }
            }
        }
    }

    /// False once it has caught up. Waiting for none to be left would never end beside a busy agent.
    fn index_batch(&self, writer: &mut IndexWriter, limit: u32) -> Result<bool> {
        let stale: Vec<(i64, EpisodeId)> =
            self.all("SELECT id, episode FROM stale ORDER BY id LIMIT ?", [limit], |row| {
                Ok((row.get(0)?, row.get(1)?))
            })?;
        let Some(&(last, _)) = stale.last() else { return Ok(false) };
        let is_full = stale.len() == limit as usize;
        let ids: BTreeSet<EpisodeId> = stale.into_iter().map(|(_, id)| id).collect();
        let has_documents = !writer.index().searchable_segment_ids()?.is_empty();
        for &id in ids.iter().filter(|_| has_documents) {
            writer.delete_term(Term::from_field_i64(ID, id.0));
        }
        for id in ids {
            if let Some(episode) = self.episode(id)? {
                let mut document = TantivyDocument::new();
                document.add_i64(ID, id.0);
                document.add_text(TERMS, Vec::from_iter(tokens(&episode).map(word)).join(" "));
                writer.add_document(document)?;
            }
        }
        writer.commit()?;
        self.write(|| self.run("DELETE FROM stale WHERE id <= ?", [last]))?;
        Ok(is_full)
    }
}
