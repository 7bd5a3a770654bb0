//! Keeps absolute paths, which tell of the user's machine, out of a capture file.

use std::borrow::Cow;

use foldhash::HashSet;

use super::Capture;

impl Capture {
    /// The capture with each shader's absolute path cut to the shortest end that no other shader is called.
    pub(super) fn without_absolute_paths(&self) -> Cow<'_, Self> {
        let names = (self.shaders.iter())
            .map(|it| it.start.as_ref().map_or(&it.name, |at| &at.file).as_str());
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
            for text in capture.texts_with_paths() {
                if text.contains(path) {
                    *text = text.replace(path, short);
                }
            }
        }
        Cow::Owned(capture)
    }

    fn texts_with_paths(&mut self) -> Vec<&mut String> {
        let mut texts = Vec::from_iter(&mut self.warnings);
        texts.extend(self.refusals.iter_mut().map(|it| &mut it.message));
        for shader in &mut self.shaders {
            texts.push(&mut shader.name);
            texts.extend(shader.start.as_mut().map(|at| &mut at.file));
        }
        if let Some(check) = &mut self.check {
            for finding in &mut check.findings {
                texts.extend([&mut finding.message, &mut finding.excerpt]);
                texts.extend(finding.location.as_mut().map(|at| &mut at.file));
            }
            let values = check.traces.iter_mut().flat_map(|trace| &mut trace.values);
            texts.extend(values.map(|value| &mut value.location.file));
        }
        texts
    }
}

/// Whether a path is absolute on any system, since a capture may have come from another.
fn is_absolute(path: &str) -> bool {
    matches!(
        path.as_bytes(),
        [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..]
    )
}
