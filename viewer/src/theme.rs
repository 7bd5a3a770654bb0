//! Colours, fonts and spacing, for the light and dark themes.

use std::sync::Arc;

use egui::{
    Color32, Context, CornerRadius, FontData, FontDefinitions, FontFamily, FontId, FontTweak,
    Margin, Shadow, Stroke, Style, TextStyle, Theme, Ui, vec2,
};

/// Every colour that the viewer draws with.
pub struct Palette {
    pub dark: bool,
    pub canvas: Color32,
    pub panel: Color32,
    pub card: Color32,
    pub control: Color32,
    pub border: Color32,
    pub outline: Color32,
    pub text: Color32,
    pub weak: Color32,
    pub edge: Color32,
    pub accent: Color32,
    pub upstream: Color32,
    pub downstream: Color32,
    pub good: Color32,
    pub warning: Color32,
    pub error: Color32,
    hues: [Color32; 10],
}

const fn hex(rgb: u32) -> Color32 {
    Color32::from_rgb((rgb >> 16) as u8, (rgb >> 8) as u8, rgb as u8)
}

const fn hexes<const N: usize>(rgb: [u32; N]) -> [Color32; N] {
    let mut colours = [Color32::BLACK; N];
    let mut at = 0;
    while at < N {
        colours[at] = hex(rgb[at]);
        at += 1;
    }
    colours
}

static DARK: Palette = Palette {
    dark: true,
    canvas: hex(0x101216),
    panel: hex(0x181b21),
    card: hex(0x222730),
    control: hex(0x282d37),
    border: hex(0x2b303a),
    outline: hex(0x414958),
    text: hex(0xe3e7ee),
    weak: hex(0x959eae),
    edge: hex(0x6b7587),
    accent: hex(0x5b9cff),
    upstream: hex(0x35c9b4),
    downstream: hex(0xc58bff),
    good: hex(0x4fc47f),
    warning: hex(0xf0b04a),
    error: hex(0xff7272),
    hues: hexes([
        0x5b9cff, 0xf0a04b, 0x4fc47f, 0xe879b6, 0xa48bff, 0x3fc3d6, 0xd9c24a, 0xf07f6e, 0x9ccc55,
        0x8fa3c8,
    ]),
};

static LIGHT: Palette = Palette {
    dark: false,
    canvas: hex(0xf3f4f7),
    panel: hex(0xfdfdfe),
    card: hex(0xffffff),
    control: hex(0xebedf2),
    border: hex(0xdfe2e8),
    outline: hex(0xbcc3cf),
    text: hex(0x1b2029),
    weak: hex(0x5d6676),
    edge: hex(0x8790a0),
    accent: hex(0x2166d9),
    upstream: hex(0x0b8f7e),
    downstream: hex(0x8a3fd6),
    good: hex(0x17854a),
    warning: hex(0xa86400),
    error: hex(0xcc2936),
    hues: hexes([
        0x2f74e0, 0xd9791a, 0x24995a, 0xcc4492, 0x7657e0, 0x1196ab, 0xab9110, 0xd9503c, 0x679c1c,
        0x5d74a0,
    ]),
};

impl Palette {
    pub fn of(ui: &Ui) -> &'static Self {
        Self::new(ui.visuals().dark_mode)
    }

    pub fn new(dark: bool) -> &'static Self {
        if dark { &DARK } else { &LIGHT }
    }

    /// One of a cycle of colours that are easy to tell apart.
    pub fn hue(&self, index: usize) -> Color32 {
        self.hues[index % self.hues.len()]
    }

    /// Cool at 0, hot at 1.
    pub fn heat(share: f32) -> Color32 {
        const STOPS: [Color32; 4] = hexes([0x5588cc, 0xe3c84f, 0xf08a34, 0xe8403c]);
        let at = share.clamp(0.0, 1.0) * 3.0;
        let below = (at as usize).min(2);
        STOPS[below].lerp_to_gamma(STOPS[below + 1], at - below as f32)
    }

    /// The panel's colour with a little of another.
    pub fn tint(&self, colour: Color32) -> Color32 {
        self.panel
            .lerp_to_gamma(colour, if self.dark { 0.2 } else { 0.12 })
    }
}

const STRONG: &str = "kernelgraph-strong";

/// The semibold face.
pub fn strong(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name(STRONG.into()))
}

/// Gives a context the viewer's fonts and styles. They apply from its next frame.
pub fn install(context: &Context) {
    context.set_fonts(fonts());
    context.style_mut_of(Theme::Dark, |style| restyle(style, &DARK));
    context.style_mut_of(Theme::Light, |style| restyle(style, &LIGHT));
}

fn fonts() -> FontDefinitions {
    let mut fonts = FontDefinitions::default();
    let faces: [(&str, &'static [u8]); 3] = [
        ("regular", include_bytes!("../assets/Inter-Regular.otf")),
        ("semibold", include_bytes!("../assets/Inter-SemiBold.otf")),
        ("icons", include_bytes!("../assets/icons.ttf")),
    ];
    for (name, bytes) in faces {
        let tweak = FontTweak {
            y_offset_factor: if name == "icons" { 0.13 } else { 0.0 },
            ..FontTweak::default()
        };
        fonts.font_data.insert(
            name.to_owned(),
            Arc::new(FontData::from_static(bytes).tweak(tweak)),
        );
    }
    let fallbacks = fonts.families[&FontFamily::Monospace].clone();
    for (family, face) in [
        (FontFamily::Proportional, "regular"),
        (strong(0.0).family, "semibold"),
    ] {
        let own = [face, "icons"].map(str::to_owned);
        fonts
            .families
            .insert(family, own.into_iter().chain(fallbacks.clone()).collect());
    }
    fonts
}

fn restyle(style: &mut Style, palette: &Palette) {
    style.text_styles = [
        (TextStyle::Small, FontId::proportional(11.0)),
        (TextStyle::Body, FontId::proportional(13.0)),
        (TextStyle::Button, FontId::proportional(13.0)),
        (TextStyle::Heading, strong(16.0)),
        (TextStyle::Monospace, FontId::monospace(12.0)),
    ]
    .into();
    style.spacing.item_spacing = vec2(8.0, 5.0);
    style.spacing.button_padding = vec2(8.0, 4.0);
    style.spacing.interact_size.y = 22.0;
    style.spacing.menu_margin = Margin::same(6);
    style.spacing.icon_width = 15.0;
    style.spacing.icon_spacing = 7.0;
    style.interaction.selectable_labels = false;
    style.interaction.tooltip_delay = 0.3;

    let visuals = &mut style.visuals;
    let line = Stroke::new(1.0, palette.border);
    visuals.panel_fill = palette.panel;
    visuals.window_fill = palette.panel;
    visuals.window_stroke = Stroke::new(1.0, palette.outline);
    visuals.window_corner_radius = CornerRadius::same(10);
    visuals.menu_corner_radius = CornerRadius::same(8);
    let shade = Color32::from_black_alpha(if palette.dark { 110 } else { 28 });
    visuals.popup_shadow = Shadow {
        offset: [0, 4],
        blur: 14,
        spread: 0,
        color: shade,
    };
    visuals.extreme_bg_color = palette.canvas;
    visuals.faint_bg_color = palette.panel.lerp_to_gamma(palette.control, 0.35);
    visuals.weak_text_color = Some(palette.weak);
    visuals.hyperlink_color = palette.accent;
    visuals.warn_fg_color = palette.warning;
    visuals.error_fg_color = palette.error;
    visuals.selection.bg_fill = palette
        .panel
        .lerp_to_gamma(palette.accent, if palette.dark { 0.3 } else { 0.18 });
    visuals.selection.stroke = Stroke::new(1.0, palette.text);
    visuals.slider_trailing_fill = true;
    // A blinking cursor would repaint an idle window.
    visuals.text_cursor.blink = false;
    visuals.text_cursor.stroke.color = palette.accent;
    let raised = palette.control.lerp_to_gamma(palette.outline, 0.45);
    let widgets = &mut visuals.widgets;
    for (widget, fill, stroke) in [
        (&mut widgets.noninteractive, palette.panel, line),
        (&mut widgets.inactive, palette.control, Stroke::NONE),
        (&mut widgets.hovered, raised, Stroke::NONE),
        (
            &mut widgets.active,
            raised,
            Stroke::new(1.0, palette.accent),
        ),
        (&mut widgets.open, raised, Stroke::NONE),
    ] {
        widget.weak_bg_fill = fill;
        widget.bg_fill = fill;
        widget.bg_stroke = stroke;
        widget.fg_stroke = Stroke::new(1.3, palette.text);
        widget.corner_radius = CornerRadius::same(5);
        widget.expansion = 0.0;
    }
    widgets.inactive.bg_fill = raised;
}
