//! The graph file and its shaders, to edit, and the generated shaders, to read.

use std::path::{Path, PathBuf};

use egui::{Button, ComboBox, Ui};
use kernelgraph_wgpu::Location;
use kernelgraph_wgpu::capture::Shader;

use super::buffer::Buffer;
use super::code::{Code, LONGEST_EDITABLE, Mark, Tone};
use super::{Shared, findings};
use crate::model::Model;
use crate::problem::Problem;
use crate::{icons, widgets};

/// An edit is applied once typing has paused for this many seconds.
const PAUSE: f64 = 0.35;
/// More texts than this go in a menu rather than a row.
const MOST_TABS: usize = 4;

#[derive(Default)]
pub struct Sources {
    files: Vec<Buffer>,
    chosen: Option<String>,
}

/// The same file may be named from the graph file's folder or from the working one.
fn is_named(path: &Path, name: &str) -> bool {
    path.ends_with(name) || Path::new(name).ends_with(path)
}

/// A path's last part.
pub fn short(name: &str) -> &str {
    name.rsplit(['/', '\\']).next().unwrap_or(name)
}

impl Sources {
    /// Takes the files as they are now saved. Text that the user has not saved is never dropped.
    pub fn set_files(&mut self, saved: Vec<(PathBuf, String)>) {
        let mut old = std::mem::take(&mut self.files);
        for (path, saved) in saved {
            match old.iter().position(|file| file.path == path) {
                Some(at) => self.files.push_mut(old.remove(at)).reload(saved),
                None => self.files.push(Buffer::new(path, saved)),
            }
        }
        self.files
            .extend(old.into_iter().filter(|file| file.is_modified));
    }

    /// Whether a file of this name has an unsaved edit.
    pub fn is_edited(&self, path: &Path) -> bool {
        self.files
            .iter()
            .any(|file| file.is_modified && file.path.file_name() == path.file_name())
    }

    /// Forgets the edits of a file that is about to be replaced.
    pub fn revert(&mut self, path: &Path) {
        let named = self
            .files
            .iter_mut()
            .filter(|file| file.path.file_name() == path.file_name());
        named.for_each(Buffer::revert);
    }

    /// Saves an edit, whatever its file holds now.
    pub fn overwrite(&mut self, path: &Path, shared: &mut Shared) {
        let named = self.files.iter_mut().filter(|file| file.path == path);
        named.for_each(|file| file.save(shared, true));
    }

    pub fn has_unsaved_edits(&self) -> bool {
        self.files.iter().any(|file| file.is_modified)
    }

    /// Applies the edits that are due, and says whether any are still to come.
    pub fn apply_edits(&mut self, ui: &Ui, shared: &mut Shared) -> bool {
        for file in &mut self.files {
            match file.due.map(|due| due - ui.time()) {
                Some(wait) if wait > 0.0 => ui.request_repaint_after_secs(wait as f32),
                Some(_) => file.apply(shared),
                None => {}
            }
        }
        self.files.iter().any(|file| file.due.is_some())
    }

    pub fn save_all(&mut self, shared: &mut Shared) {
        for file in self.files.iter_mut().filter(|file| file.is_modified) {
            file.save(shared, false);
        }
    }

    pub fn show(
        &mut self,
        ui: &mut Ui,
        model: Option<&Model>,
        problem: Option<&Problem>,
        shared: &mut Shared,
    ) {
        let has_file = |shader: &&Shader| {
            self.files
                .iter()
                .any(|file| is_named(&file.path, &shader.name))
        };
        let shaders = model.iter().flat_map(|model| &model.capture.shaders);
        let shaders: Vec<&Shader> = shaders
            .take(2_000)
            .filter(|shader| !has_file(shader))
            .collect();
        let paths = self
            .files
            .iter()
            .map(|file| file.path.display().to_string());
        let names: Vec<String> = paths
            .chain(shaders.iter().map(|shader| shader.name.clone()))
            .collect();
        if names.is_empty() {
            return widgets::empty(ui, icons::SOURCE, "No source", "This graph has no shaders.");
        }
        let go_to = shared.go_to.take().map(|(name, line)| {
            // A capture has no graph file, only the shaders that stood in it.
            let is_open = self.files.iter().any(|file| is_named(&file.path, &name));
            let mut within = shaders.iter().filter(|_| !is_open);
            let within = within.find_map(|it| Some((it.name.clone(), it.line_of(&name, line)?)));
            let (name, line) = within.unwrap_or((name, line));
            self.chosen = Some(name);
            line
        });
        let find = |wanted: &String| {
            let exact = names.iter().position(|name| name == wanted);
            exact.or_else(|| {
                names
                    .iter()
                    .position(|name| is_named(Path::new(name), wanted))
            })
        };
        let first_shader = names.iter().position(|name| name.ends_with(".wgsl"));
        let at = self
            .chosen
            .as_ref()
            .and_then(find)
            .or(first_shader)
            .unwrap_or(0);
        let check = model.and_then(|model| model.capture.check.as_ref());
        egui::Panel::top("source tools")
            .frame(widgets::panel(ui, 8, 7))
            .show(ui, |ui| {
                ui.horizontal(|ui| {
                    self.chooser(ui, &names, at);
                    widgets::trailing(ui, |ui| {
                        self.buttons(ui, at, shared);
                        check
                            .into_iter()
                            .for_each(|it| findings::trace_chooser(ui, it, shared));
                    });
                });
            });
        let line_of = |place: &Location| match at.checked_sub(self.files.len()) {
            Some(shader) => shaders[shader].line_of(&place.file, place.line),
            None => is_named(Path::new(&names[at]), &place.file).then_some(place.line),
        };
        let error = problem.and_then(|problem| {
            let place = problem.place.as_ref()?;
            Some(Mark {
                line: line_of(place)?,
                message: problem.headline().to_owned(),
                tone: Tone::Fault {
                    column: place.column,
                },
            })
        });
        // An edit moves the lines before the check is dropped.
        let is_current =
            problem.is_none_or(|it| !it.is_stale) && self.files.iter().all(|it| it.due.is_none());
        let checked = check
            .filter(|_| is_current)
            .map(|it| findings::marks(it, shared.trace, line_of));
        let code = Code {
            name: &names[at],
            history: self.files.get(at).map_or(0, |file| file.history),
            marks: error
                .into_iter()
                .chain(checked.unwrap_or_default())
                .collect(),
            go_to,
        };
        match self.files.get_mut(at) {
            Some(file) => {
                if code.show(ui, &mut file.text) {
                    file.note_edit(ui.time() + PAUSE);
                }
            }
            None => drop(code.show(ui, &mut shaders[at - self.files.len()].source.as_str())),
        }
    }

    fn chooser(&mut self, ui: &mut Ui, names: &[String], chosen: usize) {
        let mut choices = |ui: &mut Ui| {
            for (at, name) in names.iter().enumerate() {
                let dot = if self.files.get(at).is_some_and(|file| file.is_modified) {
                    " •"
                } else {
                    ""
                };
                if ui
                    .selectable_label(at == chosen, format!("{}{dot}", short(name)))
                    .on_hover_text(name)
                    .clicked()
                {
                    self.chosen = Some(name.clone());
                }
            }
        };
        if names.len() <= MOST_TABS {
            ui.spacing_mut().item_spacing.x = 2.0;
            return choices(ui);
        }
        let menu = ComboBox::from_id_salt("source")
            .width(240.0)
            .truncate()
            .selected_text(short(&names[chosen]));
        menu.show_ui(ui, choices)
            .response
            .accessible_name("Source shown");
    }

    fn buttons(&mut self, ui: &mut Ui, at: usize, shared: &mut Shared) {
        ui.spacing_mut().item_spacing.x = 6.0;
        let Some(file) = self
            .files
            .get_mut(at)
            .filter(|file| file.text.len() <= LONGEST_EDITABLE)
        else {
            return drop(ui.weak("Read only"));
        };
        let save = ui
            .add_enabled(
                file.is_modified,
                Button::new(format!("{} Save", icons::SAVE)),
            )
            .accessible_name("Save");
        if ui
            .add_enabled(file.is_modified, Button::new("Revert"))
            .clicked()
        {
            file.revert();
            file.apply(shared);
        }
        if save.clicked() {
            self.save_all(shared);
        }
    }
}
