//! The keyboard.

use egui::{Key, KeyboardShortcut, Modifiers, RichText, Ui};

use super::Viewer;
use crate::panels::Tab;
use crate::theme;

pub const OPEN: KeyboardShortcut = KeyboardShortcut::new(Modifiers::COMMAND, Key::O);
pub const RUN: KeyboardShortcut = KeyboardShortcut::new(Modifiers::COMMAND, Key::Enter);
pub const CHECK: KeyboardShortcut = KeyboardShortcut::new(Modifiers::COMMAND, Key::K);
const TUNE: KeyboardShortcut =
    KeyboardShortcut::new(Modifiers::COMMAND.plus(Modifiers::SHIFT), Key::Enter);
const SAVE: KeyboardShortcut = KeyboardShortcut::new(Modifiers::COMMAND, Key::S);
const SEARCH: KeyboardShortcut = KeyboardShortcut::new(Modifiers::COMMAND, Key::F);

impl Viewer {
    pub(super) fn take_shortcuts(&mut self, ui: &Ui) {
        let is_typing = ui.text_edit_focused();
        let chord = |shortcut| ui.input_mut(|input| input.consume_shortcut(&shortcut));
        let key = |key| !is_typing && chord(KeyboardShortcut::new(Modifiers::NONE, key));
        if chord(OPEN) {
            self.pick_files();
        }
        // A chord also matches with Shift held, so the longer one goes first.
        if chord(TUNE) && self.can_run() {
            self.go_to(Tab::Schedule);
            self.tune();
        }
        if chord(RUN) && self.can_run() {
            self.run();
        }
        // Space presses the control that has the focus.
        if ui.memory(|memory| memory.focused().is_none()) && key(Key::Space) && self.can_run() {
            self.play_or_pause();
        }
        if key(Key::R) && self.can_run() {
            self.reset();
        }
        if chord(CHECK) && self.can_check() {
            self.check();
        }
        if chord(SAVE) {
            self.view.sources.save_all(&mut self.view.shared);
        }
        if chord(SEARCH) {
            self.go_to(Tab::Graph);
            self.view.shared.focus_search = true;
        }
        for (digit, (tab, ..)) in [
            Key::Num1,
            Key::Num2,
            Key::Num3,
            Key::Num4,
            Key::Num5,
            Key::Num6,
        ]
        .into_iter()
        .zip(Tab::ALL)
        {
            if key(digit) {
                self.go_to(tab);
            }
        }
        if key(Key::T) {
            self.switch_theme();
        }
        self.view.shared.arrangement.hide_pruned ^= key(Key::H);
        self.shows_shortcuts |= key(Key::Questionmark);
        let is_covered = self.shows_shortcuts || !self.questions.is_empty() || ui.any_popup_open();
        if !is_covered && !is_typing && ui.input(|input| input.key_pressed(Key::Escape)) {
            self.view.shared.selection = None;
        }
    }
}

pub fn list(ui: &mut Ui) {
    ui.heading("Shortcuts");
    ui.add_space(8.0);
    let chords = [
        (OPEN, "Open"),
        (RUN, "Run one frame"),
        (CHECK, "Check"),
        (TUNE, "Tune"),
        (SAVE, "Save edits"),
        (SEARCH, "Search"),
    ];
    let keys = [
        ("Space", "Play or pause"),
        ("R", "Reset"),
        ("1 to 6", "Switch tab"),
        ("F", "Fit the graph"),
        ("+  −  wheel", "Zoom"),
        ("Arrows, drag", "Pan"),
        ("Double click", "Open or close a group; tick a result"),
        ("H", "Hide pruned nodes"),
        ("Esc", "Clear the selection"),
        ("T", "Switch theme"),
        ("?", "Show this list"),
    ];
    let chords = chords.map(|(chord, action)| (ui.format_shortcut(&chord), action));
    egui::Grid::new("shortcuts")
        .spacing([28.0, 2.0])
        .show(ui, |ui| {
            for (keys, action) in chords
                .into_iter()
                .chain(keys.map(|(keys, action)| (keys.to_owned(), action)))
            {
                ui.label(RichText::new(keys).font(theme::strong(12.5)));
                ui.weak(action);
                ui.end_row();
            }
        });
}
