//! Small pieces of interface that the panels share.

use std::sync::Arc;

use egui::text::LayoutJob;
use egui::{
    Align, Button, Color32, Context, FontId, Frame, Galley, Label, Layout, Margin, Rect, Response,
    RichText, Role, Sense, TextEdit, Ui, UiBuilder, WidgetInfo, WidgetText, vec2,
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
    let (whole, font) = (format!("{name}\n{remark}"), FontId::proportional);
    let remark = elided(ui, remark, font(11.5), palette.weak, 0.55 * room);
    let name = elided(
        ui,
        name,
        font(13.0),
        palette.text,
        room - remark.size().x - 6.0,
    );
    let is_cut = format!("{}\n{}", name.text(), remark.text()) != whole;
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
    let response = response.on_hover_cursor(egui::CursorIcon::PointingHand);
    if is_cut {
        response.on_hover_text(whole.trim_end())
    } else {
        response
    }
}

/// One line that fits a width. It leaves out the middle of a long text, as names mostly differ at their ends.
pub fn elided(
    context: &Context,
    text: &str,
    font: FontId,
    colour: Color32,
    width: f32,
) -> Arc<Galley> {
    /// No panel is wider than this many letters.
    const MOST_KEPT: usize = 400;
    let line = |text| {
        context.fonts_mut(|fonts| {
            fonts.layout_job(LayoutJob::simple_singleline(text, font.clone(), colour))
        })
    };
    let letters = text.chars().count();
    let cut = |kept: usize| {
        let (head, tail) = (
            text.chars().take(kept / 3),
            text.chars().skip(letters - (kept - kept / 3)),
        );
        line(head.chain(['…']).chain(tail).collect())
    };
    let mut kept = letters.min(MOST_KEPT);
    let mut galley = if kept == letters {
        line(text.to_owned())
    } else {
        cut(kept)
    };
    while galley.size().x > width && kept > 0 {
        kept = ((kept as f32 * width / galley.size().x) as usize).min(kept - 1);
        galley = cut(kept);
    }
    galley
}

/// A name that fits a width, to put in a widget.
pub fn name(ui: &Ui, name: &str, colour: Color32, width: f32) -> Arc<Galley> {
    elided(ui, name, FontId::proportional(13.0), colour, width)
}

/// A list of any length that shows at most `most` rows at once, and builds only those.
pub fn list(ui: &mut Ui, salt: &str, len: usize, most: usize, show: impl FnMut(&mut Ui, usize)) {
    list_at(ui, salt, len, most, None, show);
}

/// The same, and it scrolls to the row that is given.
pub fn list_at(
    ui: &mut Ui,
    salt: &str,
    len: usize,
    most: usize,
    row: Option<usize>,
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
        let offset = row.map(|row| row.saturating_sub(most / 2) as f32 * ROW_HEIGHT);
        offset
            .into_iter()
            .fold(area, egui::ScrollArea::vertical_scroll_offset)
            .auto_shrink([false, true])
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

/// Whether a name holds each word of a query, which must be in lower case.
pub fn matches(name: &str, query: &str) -> bool {
    query.split_whitespace().all(|word| match name.is_ascii() {
        true => name
            .as_bytes()
            .windows(word.len())
            .any(|part| part.eq_ignore_ascii_case(word.as_bytes())),
        false => name.to_lowercase().contains(word),
    })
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
