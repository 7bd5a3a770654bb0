//! A resource, or a range of one, as names and expressions see it.

use std::{ops::Range, rc::Rc};

use crate::{Region, Resource, TextureShape, shader::ViewDimension};
use crate::{
    error::unknown_name,
    file::{Layout, data::texels::is_measured_in_bytes},
};

#[derive(Clone)]
pub(super) struct View {
    resource: Resource,
    form: Form,
    /// Elements of a buffer, or mip levels of a texture.
    range: Range<u64>,
}

#[derive(Clone)]
enum Form {
    Buffer(Rc<Layout>),
    Texture(TextureShape),
}

impl View {
    pub fn of_buffer(resource: Resource, layout: Layout) -> Self {
        Self {
            resource,
            range: 0..layout.len(),
            form: Form::Buffer(Rc::new(layout)),
        }
    }

    pub fn of_texture(resource: Resource, shape: TextureShape) -> Self {
        Self {
            resource,
            range: 0..shape.mip_levels.into(),
            form: Form::Texture(shape),
        }
    }

    fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn region(&self) -> Region {
        let unit = if let Form::Buffer(layout) = &self.form {
            layout.element.size() as u64
        } else {
            1
        };
        self.resource
            .region(self.range.start * unit..self.range.end * unit)
    }

    /// A part of this view, which messages call `name`.
    pub fn slice(&self, name: &str, start: u64, end: Option<u64>) -> Result<Self, String> {
        let (len, end) = (self.len(), end.unwrap_or(self.len()));
        if start > end || end > len {
            let unit = if matches!(self.form, Form::Buffer(_)) {
                "elements"
            } else {
                "mip levels"
            };
            return Err(format!(
                "the range {start}..{end} is not within `{name}`, which has {len} {unit}"
            ));
        }
        Ok(Self {
            range: self.range.start + start..self.range.start + end,
            ..self.clone()
        })
    }

    /// The value of `.len`, `.width`, `.shape[1]` and so on.
    pub fn property(&self, property: &str, axis: Option<usize>) -> Result<u64, String> {
        let (layout, mut known) = match &self.form {
            Form::Buffer(layout) if layout.len() == self.len() => {
                (Layout::clone(layout), Vec::new())
            }
            Form::Buffer(layout) => (
                Layout::new(layout.element, [self.len() as usize]),
                Vec::new(),
            ),
            Form::Texture(shape) => {
                let [width, height, third] = shape.mip_size(self.range.start as u32).map(u64::from);
                let (depth, layers) = if shape.dimension == ViewDimension::D3 {
                    (third, 1)
                } else {
                    (1, third)
                };
                let sizes = [
                    ("width", width),
                    ("height", height),
                    ("depth", depth),
                    ("layers", layers),
                ];
                let others = [
                    ("channels", shape.format.channels().into()),
                    ("mips", self.len()),
                ];
                let mut layout = Layout::of_texture(shape, self.range.start as u32);
                if let Some(last) = layout.shape.last_mut()
                    && is_measured_in_bytes(shape.format)
                {
                    *last = shape.format.texel_size() as usize;
                }
                (layout, [&sizes[..], &others].concat())
            }
        };
        let along = |axis: usize| layout.shape.get(axis).map(|&len| len as u64);
        if let (Some(height), Some(width)) = (along(0), along(1)) {
            known.extend([
                ("width", width),
                ("height", height),
                ("channels", along(2).unwrap_or(1)),
            ]);
        }
        known.push(("len", layout.len()));
        match (property, axis) {
            ("shape", Some(axis)) => along(axis)
                .ok_or_else(|| format!("the shape {:?} has no axis {axis}", layout.shape)),
            ("shape", None) => Err("`shape` needs an axis, as in `shape[0]`".into()),
            (_, Some(_)) => Err("only `shape` has axes".into()),
            _ => known
                .iter()
                .find(|(name, _)| *name == property)
                .map(|&(_, value)| value)
                .ok_or_else(|| {
                    unknown_name(
                        "property",
                        property,
                        known.iter().map(|&(name, _)| name).chain(["shape"]),
                    )
                    .to_string()
                }),
        }
    }
}
