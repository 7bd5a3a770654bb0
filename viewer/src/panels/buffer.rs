//! A text file in the editor: what is saved, and what the user has made of it.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Change, Shared};
use crate::subject::for_editing;

pub struct Buffer {
    pub path: PathBuf,
    /// What the editor shows. Its lines end in `\n` alone, as the editor takes `\r` for a letter.
    pub text: String,
    pub is_modified: bool,
    /// When to apply the latest edit.
    pub due: Option<f64>,
    /// It changes whenever the text comes from outside, and no other buffer ever has it.
    pub history: u64,
    saved: String,
    /// The saved text that the edit began from. If the file holds another, someone else has changed it.
    base: String,
    /// What was last sent to be saved.
    written: Option<String>,
}

fn new_history() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Buffer {
    pub fn new(path: PathBuf, saved: String) -> Self {
        Self {
            path,
            text: for_editing(&saved),
            is_modified: false,
            due: None,
            history: new_history(),
            base: saved.clone(),
            saved,
            written: None,
        }
    }

    /// Takes what the file holds now. An unsaved edit stays.
    pub fn reload(&mut self, saved: String) {
        let is_same = self.text == for_editing(&saved);
        if is_same || self.written.as_ref() == Some(&saved) {
            (self.base, self.is_modified) = (saved.clone(), !is_same);
        } else if !self.is_modified {
            *self = Self::new(std::mem::take(&mut self.path), saved.clone());
        }
        self.saved = saved;
    }

    pub fn note_edit(&mut self, due: f64) {
        (self.is_modified, self.due) = (self.text != for_editing(&self.saved), Some(due));
        if !self.is_modified {
            self.base.clone_from(&self.saved);
        }
    }

    pub fn revert(&mut self) {
        (self.text, self.base) = (for_editing(&self.saved), self.saved.clone());
        (self.is_modified, self.due) = (false, None);
    }

    /// The text with the line endings that most of the file has.
    fn contents(&self) -> String {
        match 2 * self.saved.matches("\r\n").count() > self.saved.matches('\n').count() {
            true => for_editing(&self.text).replace('\n', "\r\n"),
            false => self.text.clone(),
        }
    }

    /// Makes the graph use the text, with no change to the file.
    pub fn apply(&mut self, shared: &mut Shared) {
        self.due = None;
        let (path, text) = (self.path.clone(), self.is_modified.then(|| self.contents()));
        shared.change(Change::Edit { path, text });
    }

    pub fn save(&mut self, shared: &mut Shared, may_overwrite: bool) {
        self.apply(shared);
        self.written = Some(self.contents());
        let (path, over) = (
            self.path.clone(),
            (!may_overwrite).then(|| self.base.clone()),
        );
        shared.change(Change::Write { path, over });
    }
}
