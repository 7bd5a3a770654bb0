//! Small pieces of interface that the panels share.

use egui::text::LayoutJob;
use egui::{
    Align, Button, Color32, FontId, Frame, Label, Layout, Margin, Rect, Response, RichText, Role,
    Sense, TextEdit, Ui, UiBuilder, WidgetInfo, WidgetText, vec2,
};

use crate::icons;
use crate::theme::{self, Palette};

pub const ROW_HEIGHT: f32 = 22.0;

/// A heading inside a panel.
pub fn section(ui: &mut Ui, title: &str) {
    ui.add_space(10.0);
    ui.label(
        RichText::new(title)
            .font(theme::strong(11.5))
            .color(Palette::of(ui).weak),
    );
}

/// A button that shows an icon, and is named to screen readers and on hover.
pub fn icon_button(ui: &mut Ui, icon: &str, name: &str, on: bool) -> Response {
    let button = Button::selectable(on, RichText::new(icon).size(15.0)).min_size(vec2(28.0, 26.0));
    let response = ui.scope(|ui| {
        ui.spacing_mut().button_padding.x = 6.0;
        ui.add(button)
    });
    response.inner.accessible_name(name).on_hover_text(name)
}

pub fn icon_toggle(ui: &mut Ui, icon: &str, name: &str, on: &mut bool) {
    *on ^= icon_button(ui, icon, name, *on).clicked();
}

/// A word or two on a tinted ground.
pub fn badge(ui: &mut Ui, text: &str, colour: Color32) {
    let frame = Frame::new()
        .fill(Palette::of(ui).tint(colour))
        .corner_radius(9)
        .inner_margin(Margin::symmetric(7, 2));
    frame.show(ui, |ui| {
        ui.add(Label::new(RichText::new(text).size(11.5).color(colour)).extend())
    });
}

/// A paragraph that stands out.
pub fn callout(ui: &mut Ui, text: &str, colour: Color32) {
    let frame = Frame::new()
        .fill(Palette::of(ui).tint(colour))
        .corner_radius(6)
        .inner_margin(8);
    frame.show(ui, |ui| {
        ui.take_available_width();
        ui.add(Label::new(with_names(ui, text)).wrap().selectable(true));
    });
}

/// Text in which the names, which come between backticks, are bold.
pub fn with_names(ui: &Ui, text: &str) -> LayoutJob {
    let mut job = LayoutJob::default();
    for (at, part) in text.split('`').enumerate() {
        let font = if at % 2 == 1 {
            theme::strong(13.0)
        } else {
            FontId::proportional(13.0)
        };
        job.append(
            part,
            0.0,
            egui::TextFormat::simple(font, Palette::of(ui).text),
        );
    }
    job
}

/// A name on the left and its value on the right.
pub fn fact(ui: &mut Ui, name: &str, value: impl Into<WidgetText>) {
    ui.horizontal_top(|ui| {
        ui.allocate_ui_with_layout(vec2(112.0, 0.0), Layout::top_down(Align::Min), |ui| {
            ui.set_width(112.0);
            ui.add(Label::new(RichText::new(name).weak()).wrap());
        });
        ui.add(Label::new(value).wrap().selectable(true));
    });
}

/// A row that can be clicked: a coloured dot, a name, and a remark on the right.
pub fn row(ui: &mut Ui, dot: Color32, name: &str, remark: &str, selected: bool) -> Response {
    let palette = Palette::of(ui);
    let (rect, response) =
        ui.allocate_exact_size(vec2(ui.available_width(), ROW_HEIGHT), Sense::click());
    response.widget_info(|| WidgetInfo::labeled(Role::Link, true, name));
    if selected || response.hovered() || response.has_focus() {
        let fill = if selected {
            ui.visuals().selection.bg_fill
        } else {
            palette.control
        };
        ui.painter().rect_filled(rect, 5.0, fill);
    }
    ui.painter()
        .circle_filled(rect.left_center() + vec2(9.0, 0.0), 3.5, dot);
    let room = rect.width() - 26.0;
    let line = |text: &str, size: f32, colour: Color32, width: f32| {
        let mut job =
            LayoutJob::simple_singleline(text.to_owned(), FontId::proportional(size), colour);
        job.wrap = egui::text::TextWrapping::truncate_at_width(width);
        ui.painter().layout_job(job)
    };
    let remark = line(remark, 11.5, palette.weak, 0.55 * room);
    let name = line(name, 13.0, palette.text, room - remark.size().x - 6.0);
    ui.painter().galley(
        rect.left_center() + vec2(20.0, -name.size().y / 2.0),
        name,
        palette.text,
    );
    ui.painter().galley(
        rect.right_center() - vec2(remark.size().x + 5.0, remark.size().y / 2.0),
        remark,
        palette.weak,
    );
    response.on_hover_cursor(egui::CursorIcon::PointingHand)
}

/// A list of any length that shows at most `most` rows at once, and builds only those.
pub fn list(
    ui: &mut Ui,
    salt: &str,
    len: usize,
    most: usize,
    mut show: impl FnMut(&mut Ui, usize),
) {
    ui.scope(|ui| {
        ui.spacing_mut().item_spacing.y = 0.0;
        if len <= most {
            return (0..len).for_each(|at| show(ui, at));
        }
        let height = (most as f32 - 0.5) * ROW_HEIGHT;
        let area = egui::ScrollArea::vertical()
            .id_salt(salt)
            .max_height(height)
            .min_scrolled_height(height);
        area.auto_shrink([false, true])
            .show_rows(ui, ROW_HEIGHT, len, |ui, rows| {
                rows.for_each(|at| show(ui, at))
            });
    });
}

/// A box to type a search in.
pub fn search_box(ui: &mut Ui, text: &mut String, name: &str, width: f32) -> Response {
    let hint = format!("{}  {name}", icons::SEARCH);
    let edit = TextEdit::singleline(text)
        .hint_text(hint)
        .desired_width(width)
        .margin(Margin::symmetric(8, 5));
    ui.add(edit).accessible_name(name)
}

/// Whether a name holds a query, which must be in lower case.
pub fn matches(name: &str, query: &str) -> bool {
    if name.is_ascii() {
        query.is_empty()
            || name
                .as_bytes()
                .windows(query.len())
                .any(|part| part.eq_ignore_ascii_case(query.as_bytes()))
    } else {
        name.to_lowercase().contains(query)
    }
}

/// Fills a panel that has nothing to show with the reason.
pub fn empty(ui: &mut Ui, icon: &str, title: &str, hint: &str) {
    let area = ui.available_rect_before_wrap();
    let middle = Rect::from_center_size(area.center(), vec2(area.width().min(440.0), 130.0));
    ui.scope_builder(
        UiBuilder::new()
            .max_rect(middle)
            .layout(Layout::top_down(Align::Center)),
        |ui| {
            ui.label(RichText::new(icon).size(30.0).color(Palette::of(ui).edge));
            ui.heading(title);
            ui.weak(hint);
        },
    );
}

/// Puts widgets at the right end of a row, from right to left.
pub fn trailing<R>(ui: &mut Ui, add: impl FnOnce(&mut Ui) -> R) -> R {
    ui.with_layout(Layout::right_to_left(Align::Center), add)
        .inner
}

/// The frame of a panel.
pub fn panel(ui: &Ui, x: i8, y: i8) -> Frame {
    Frame::new()
        .fill(Palette::of(ui).panel)
        .inner_margin(Margin::symmetric(x, y))
}
