//! The whole graph, small, in a corner of the canvas.

use egui::{
    Color32, Pos2, Rect, Role, Sense, Stroke, StrokeKind, Ui, Vec2, WidgetInfo, pos2, vec2,
};

use super::camera::Camera;
use crate::theme::Palette;

/// All of a texture.
pub const WHOLE: Rect = Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0));

/// Shows where the view is in the whole, and returns where the user moves it to.
pub fn minimap(
    ui: &Ui,
    screen: Rect,
    texture: egui::TextureId,
    bounds: Rect,
    camera: Camera,
) -> Option<Pos2> {
    let palette = Palette::of(ui);
    let size =
        (bounds.size() * (vec2(170.0, 130.0) / bounds.size()).min_elem()).max(Vec2::splat(28.0));
    let rect = Rect::from_min_size(screen.max - size - Vec2::splat(14.0), size);
    let to_map = egui::emath::RectTransform::from_to(bounds, rect);
    let response = ui.interact(
        rect,
        ui.make_persistent_id("minimap"),
        Sense::click_and_drag(),
    );
    response.widget_info(|| WidgetInfo::labeled(Role::Canvas, true, "Minimap"));
    let painter = ui.painter_at(screen);
    painter.rect(
        rect.expand(4.0),
        6.0,
        palette.canvas,
        Stroke::new(1.0, palette.outline),
        StrokeKind::Inside,
    );
    painter.image(texture, rect, WHOLE, Color32::WHITE);
    let view = to_map
        .transform_rect(camera.region(screen))
        .expand(1.5)
        .intersect(rect);
    painter.rect(
        view,
        2.0,
        palette.text.gamma_multiply(0.12),
        Stroke::new(1.0, palette.text),
        StrokeKind::Middle,
    );
    Some(to_map.inverse() * rect.clamp(response.interact_pointer_pos()?))
}
