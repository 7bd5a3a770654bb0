//! Keeps absolute paths, which tell of the user's machine, out of a capture file.

use std::borrow::Cow;

use foldhash::HashSet;

use super::Capture;

impl Capture {
    /// The capture with each shader's absolute path cut to the shortest end that no other shader is called.
    pub(super) fn without_absolute_paths(&self) -> Cow<'_, Self> {
        let names = self.shaders.iter().map(|shader| shader.name.as_str());
        let (mut absolute, relative): (Vec<_>, Vec<_>) = names.partition(|name| is_absolute(name));
        if absolute.is_empty() {
            return Cow::Borrowed(self);
        }
        absolute.sort_by_key(|&path| (path.len(), path));
        absolute.dedup();
        let mut taken = HashSet::from_iter(relative);
        let shortened = Vec::from_iter(absolute.into_iter().map(|path| {
            let separators = path.rmatch_indices(['/', '\\']);
            let mut ends = separators.map(|(at, _)| &path[at + 1..]).peekable();
            let file_name = ends.peek().copied().unwrap_or_default();
            (
                path,
                ends.find(|end| taken.insert(end)).unwrap_or(file_name),
            )
        }));
        let mut capture = self.clone();
        // One path may be the end of another, so the longer is replaced first.
        for (path, short) in shortened.into_iter().rev() {
            let names = capture.shaders.iter_mut().map(|shader| &mut shader.name);
            let refusals = capture.refusals.iter_mut().map(|it| &mut it.message);
            for text in names.chain(refusals).chain(&mut capture.warnings) {
                if text.contains(path) {
                    *text = text.replace(path, short);
                }
            }
        }
        Cow::Owned(capture)
    }
}

/// Whether a path is absolute on any system, since a capture may have come from another.
fn is_absolute(path: &str) -> bool {
    matches!(
        path.as_bytes(),
        [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..]
    )
}
