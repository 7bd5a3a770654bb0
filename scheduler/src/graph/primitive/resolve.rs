//! Finds a primitive's buffers, and checks their types and lengths.

use std::sync::Arc;

use kernelgraph_ir::Scalar;
use smallvec::SmallVec;

use super::{ItemCount, Primitive, PrimitiveKind, op::ItemSource};
use crate::{
    Result, ensure, error,
    error::unknown_name,
    graph::{
        Amount, Element, GraphData, Shape, Slice,
        op::{BindingSource, Description},
    },
};

/// The most items, which leaves room to count past them in 32 bits.
const MOST_ITEMS: u64 = 1 << 31;

const NUMBERS: &[Element] = &[Element::U32, Element::I32, Element::F32];
const INTEGERS: &[Element] = &[Element::U32, Element::I32];

/// What a primitive asks of one buffer.
struct Needs {
    /// The types that it may have. With none, any of 4 bytes will do.
    types: SmallVec<[Element; 3]>,
    /// The elements that are used, unless that is all.
    len: Option<u64>,
}

impl GraphData {
    pub(in crate::graph) fn primitive(
        &self,
        kind: PrimitiveKind,
        op: &Description,
    ) -> Result<Primitive> {
        let options = op.primitive.as_deref().cloned().unwrap_or_default();
        let mut operands = self.operands(kind, op)?;
        let all = operands[0].len() / 4;
        ensure!(
            all <= MOST_ITEMS,
            Unsupported,
            "it has {all} items, and a primitive takes at most {MOST_ITEMS}"
        );
        let (count, len) = match options.count.map(|it| it.0) {
            None => (ItemCount::Host(Amount::Fixed(all as u32)), all),
            Some(ItemSource::Host(extent)) => {
                let amount = self.amount(extent, 1)?;
                (ItemCount::Host(amount), all.min(amount.max(self).into()))
            }
            Some(ItemSource::Device(region)) => {
                let word = self.words(region, 1).and_then(|word| {
                    let def = &self.resources[word.resource];
                    // A struct may start with its count.
                    let is_count = self.element(word).is_none_or(|it| it == Element::U32);
                    ensure!(
                        is_count,
                        Binding,
                        "it needs a u32, and `{}` is {}",
                        def.name,
                        def.signature()
                    );
                    Ok(word)
                });
                (
                    ItemCount::Device(word.map_err(|it| it.context("its count"))?),
                    all,
                )
            }
        };
        let first = self.element(operands[0]);
        for (slice, &name) in operands.iter_mut().zip(kind.operands()) {
            let fitted = self.fit(slice, &needs(kind, name, first, len));
            fitted.map_err(|error| error.context(format_args!("binding `{name}`")))?;
        }
        let scalar = match self.element(operands[usize::from(kind == PrimitiveKind::Compact)]) {
            Some(Element::F32) => Scalar::F32,
            Some(Element::I32) => Scalar::I32,
            _ => Scalar::U32,
        };
        ensure!(
            kind == PrimitiveKind::Sort || options.bits.is_none(),
            Usage,
            "only a sort has `bits`"
        );
        let bits = options.bits.unwrap_or(0..32);
        ensure!(
            bits.start <= bits.end && bits.end <= 32,
            Value,
            "its bits are {bits:?}, and must lie within 0..32"
        );
        let function = options
            .operator
            .map(|it| it.on(scalar).map(Arc::new))
            .transpose()?;
        Ok(Primitive {
            kind,
            scalar,
            operands,
            count,
            bits,
            function,
        })
    }

    fn operands(&self, kind: PrimitiveKind, op: &Description) -> Result<SmallVec<[Slice; 4]>> {
        let names = kind.operands();
        if let Some((name, _)) = op
            .bindings
            .iter()
            .find(|it| !names.contains(&it.0.as_str()))
        {
            return Err(unknown_name("binding", name, names.iter().copied()));
        }
        let mut slices = SmallVec::new();
        for &name in names {
            let mut given = op
                .bindings
                .iter()
                .filter(|it| it.0 == name)
                .map(|it| &it.1.0);
            match (given.next(), given.next()) {
                (None, _) if name == "values" => {}
                (None, _) => return Err(error!(Binding, "nothing is bound to `{name}`")),
                (_, Some(_)) => return Err(error!(Binding, "`{name}` is bound twice")),
                (Some(&BindingSource::Region(region)), _) => {
                    slices.push(
                        self.slice(region)
                            .map_err(|it| it.context(format_args!("binding `{name}`")))?,
                    );
                }
                _ => return Err(error!(Binding, "binding `{name}` needs a buffer")),
            }
        }
        Ok(slices)
    }

    fn element(&self, slice: Slice) -> Option<Element> {
        match self.resources[slice.resource].shape {
            Shape::Buffer { number, .. } => number,
            Shape::Texture(_) => None,
        }
    }

    /// Cuts `slice` to the elements that are used.
    fn fit(&self, slice: &mut Slice, Needs { types, len }: &Needs) -> Result<()> {
        let def = &self.resources[slice.resource];
        let has_type =
            types.is_empty() || self.element(*slice).is_some_and(|it| types.contains(&it));
        if !has_type
            || !matches!(
                def.shape,
                Shape::Buffer {
                    element_size: 4,
                    ..
                }
            )
        {
            let names = Vec::from_iter(types.iter().map(|it| it.name()));
            let wanted = if names.is_empty() {
                "elements of 4 bytes".to_owned()
            } else {
                names.join(" or ")
            };
            return Err(error!(
                Binding,
                "it needs a buffer of {wanted}, and `{}` is {}",
                def.name,
                def.signature()
            ));
        }
        let (given, len) = (slice.len() / 4, len.unwrap_or(slice.len() / 4));
        ensure!(
            given >= len,
            Binding,
            "it is too short: it needs a length of {len}, and `{}` gives {given}",
            def.name
        );
        slice.end = slice.start + 4 * len;
        Ok(())
    }

    /// The checks that an instance's ports can make fail.
    pub(in crate::graph) fn check_primitive(&self, primitive: &Primitive) -> Result<()> {
        primitive
            .uses()
            .try_for_each(|used| self.check_words(used.slice))?;
        let named = primitive.uses().zip(primitive.kind.operands());
        let mut written = named.filter(|it| it.0.access.writes());
        match (written.next(), written.next()) {
            (Some((a, first)), Some((b, second))) if a.slice.overlaps(b.slice) => Err(error!(
                Binding,
                "it writes both `{first}` and `{second}`, which overlap in `{}`",
                self.resources[a.slice.resource].name
            )),
            _ => Ok(()),
        }
    }
}

/// `first` is the type of the first operand, and `len` the most items in use.
fn needs(kind: PrimitiveKind, operand: &str, first: Option<Element>, len: u64) -> Needs {
    use PrimitiveKind::{Compact, Histogram, Scan};
    let (types, len) = match (kind, operand) {
        (Compact, "input") | (_, "values") => (&[][..], Some(len)),
        (Histogram, "input") => (INTEGERS, Some(len)),
        (_, "bins") => (&[Element::U32][..], None),
        (_, "kept") => (&[Element::U32][..], Some(1)),
        (Scan | Compact, "output") => (first.as_slice(), Some(len)),
        (_, "output") => (first.as_slice(), Some(1)),
        _ => (NUMBERS, Some(len)),
    };
    Needs {
        types: types.into(),
        len,
    }
}
