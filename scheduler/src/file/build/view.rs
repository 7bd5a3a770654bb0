//! A resource, or a range of one, as names and expressions see it.

use std::rc::Rc;

use crate::{
    Resource, TextureShape,
    error::unknown_name,
    file::data::texels::is_measured_in_bytes,
    graph::{
        GraphData,
        formula::{Dimension, Formula, Operator, Outcome, Selector, Term, whole},
    },
    shader::ViewDimension,
};

#[derive(Clone)]
pub(super) struct View {
    pub resource: Resource,
    whole: Rc<Whole>,
    /// In elements of a buffer, or mip levels of a texture. With no end, it goes on to the resource's.
    pub start: Formula,
    pub end: Option<Formula>,
    /// Whether it covers its resource as the file loads, and so has its shape.
    is_whole: bool,
}

struct Whole {
    /// A buffer's shape, or a texture's width, height and depth.
    axes: Vec<Formula>,
    /// Its elements, or its mip levels.
    len: Formula,
    texture: Option<TextureShape>,
}

fn product(factors: &[Formula]) -> Formula {
    let product = |a, b| Formula::apply(Operator::Multiply, [a, b]);
    factors
        .iter()
        .cloned()
        .reduce(product)
        .unwrap_or(1.0.into())
}

impl View {
    /// All of a resource, whatever its size becomes.
    pub fn new(graph: &GraphData, resource: Resource) -> Self {
        let def = &graph.resources[resource.key];
        let size = |dimension| Term::Size(resource.key, dimension).into();
        let axes = (0..def.axes().len()).map(|axis| size(Dimension::Axis(axis)));
        let (len, texture) = (size(Dimension::Len), def.texture().copied());
        Self::of(
            resource,
            Whole {
                axes: axes.collect(),
                len,
                texture,
            },
        )
    }

    /// A buffer that is only measured, and never made.
    pub fn stand_in(resource: Resource, axes: Vec<Formula>) -> Self {
        Self::of(
            resource,
            Whole {
                len: product(&axes),
                axes,
                texture: None,
            },
        )
    }

    fn of(resource: Resource, whole: Whole) -> Self {
        Self {
            resource,
            whole: whole.into(),
            start: 0.0.into(),
            end: None,
            is_whole: true,
        }
    }

    fn len(&self) -> Formula {
        let end = self.end.as_ref().unwrap_or(&self.whole.len).clone();
        match self.start.as_number() {
            Some(0.0) => end,
            _ => Formula::apply(Operator::Subtract, [end, self.start.clone()]),
        }
    }

    /// A part of this view, which messages call `name`.
    pub fn slice(
        &self,
        graph: &GraphData,
        name: &str,
        start: Formula,
        end: Option<Formula>,
    ) -> Outcome<Self> {
        let now = |formula: &Formula| graph.evaluate_fixed(formula).and_then(whole);
        let (len, first) = (now(&self.len())?, now(&start)?);
        let last = end.as_ref().map_or(Ok(len), now)?;
        if first > last || last > len {
            let unit = self.whole.texture.map_or("elements", |_| "mip levels");
            return Err(format!(
                "the range {first}..{last} is not within `{name}`, which has {len} {unit}"
            ));
        }
        let within = |place| match self.start.as_number() {
            Some(0.0) => place,
            _ => Formula::apply(Operator::Add, [self.start.clone(), place]),
        };
        Ok(Self {
            resource: self.resource,
            whole: self.whole.clone(),
            start: within(start),
            end: end.map(within).or_else(|| self.end.clone()),
            is_whole: self.is_whole && last - first == len,
        })
    }

    /// The value of `.len`, `.width`, `.shape[1]` and so on.
    pub fn property(&self, path: &[Selector]) -> Outcome<Formula> {
        let (shape, mut known) = match &self.whole.texture {
            Some(texture) => self.first_level(texture),
            None if self.is_whole && self.whole.axes.len() > 1 => {
                (self.whole.axes.clone(), vec![("len", self.len())])
            }
            None => (vec![self.len()], vec![("len", self.len())]),
        };
        if let [height, width, rest @ ..] = &shape[..] {
            let channels = rest.first().cloned().unwrap_or(1.0.into());
            known.extend([
                ("width", width.clone()),
                ("height", height.clone()),
                ("channels", channels),
            ]);
        }
        match path {
            [Selector::Member(name), Selector::Item(axis)] if name == "shape" => (shape
                .get(*axis)
                .cloned())
            .ok_or_else(|| format!("its shape has {} axes, and no axis {axis}", shape.len())),
            [Selector::Member(name)] if name == "shape" => {
                Err("`shape` needs an axis, as in `shape[0]`".into())
            }
            [Selector::Member(name)] => match known.iter().find(|it| it.0 == name) {
                Some((_, value)) => Ok(value.clone()),
                None => Err(unknown_name(
                    "property",
                    name,
                    known.iter().map(|it| it.0).chain(["shape"]),
                )
                .to_string()),
            },
            [Selector::Member(_), ..] => Err("only `shape` has axes".into()),
            _ => Err("an expression cannot read a resource's elements".into()),
        }
    }

    /// The shape of the array that the view's first mip level is read as, and the properties that textures have.
    fn first_level(&self, texture: &TextureShape) -> (Vec<Formula>, Vec<(&'static str, Formula)>) {
        let side = |axis: usize| {
            let side = self.whole.axes[axis].clone();
            if self.start.as_number() == Some(0.0) {
                return side;
            }
            let halved = Formula::apply(Operator::ShiftRight, [side, self.start.clone()]);
            Formula::apply(Operator::Max, [halved, 1.0.into()])
        };
        let (one, third) = (Formula::from(1.0), self.whole.axes[2].clone());
        let (depth, layers, outermost) = match texture.dimension {
            ViewDimension::D3 => (side(2), one, Some(side(2))),
            ViewDimension::D2Array => (one, third.clone(), Some(third)),
            _ => (one.clone(), one, None),
        };
        let channels = texture.format.channels();
        let innermost = match is_measured_in_bytes(texture.format) {
            true => texture.format.texel_size(),
            false => channels,
        };
        let innermost = (innermost > 1).then(|| f64::from(innermost).into());
        let shape = Vec::from_iter(
            outermost
                .into_iter()
                .chain([side(1), side(0)])
                .chain(innermost),
        );
        let known = vec![
            ("width", side(0)),
            ("height", side(1)),
            ("depth", depth),
            ("layers", layers),
            ("channels", f64::from(channels).into()),
            ("mips", self.len()),
            ("len", product(&shape)),
        ];
        (shape, known)
    }
}
