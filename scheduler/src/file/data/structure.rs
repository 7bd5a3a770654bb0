//! A shader's struct as the element of an array.

use std::{fmt::Write, sync::Arc};

use kernelgraph_ir::{Scalar, Type};
use serde::{Deserialize, Serialize};

use super::invalid;
use crate::{Element, Result, Value, file::limits::STRUCT_NUMBERS};

/// Where each number of a shader's struct lies.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Stored")]
pub struct Struct {
    name: String,
    size: usize,
    pub(super) fields: Vec<Field>,
    /// The type and offset of each number, in order.
    #[serde(skip)]
    numbers: Vec<(Element, usize)>,
}

#[derive(Deserialize)]
struct Stored {
    name: String,
    size: usize,
    fields: Vec<Field>,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Field {
    pub name: String,
    offset: u32,
    /// The length and stride of each array, matrix or vector around its items, outermost first.
    axes: Vec<[u32; 2]>,
    pub item: FieldItem,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum FieldItem {
    Number(Element),
    Fields(Vec<Field>),
}

/// The numbers that one path of member names leads to.
pub(super) struct Leaf {
    pub name: String,
    pub shape: Vec<usize>,
    /// Their places among the struct's numbers.
    pub places: Vec<usize>,
}

impl TryFrom<Stored> for Struct {
    type Error = crate::Error;

    fn try_from(Stored { name, size, fields }: Stored) -> Result<Self> {
        if !(1..=STRUCT_NUMBERS).contains(&count(&fields)) {
            return Err(invalid(format!(
                "`{name}` must hold 1 to {STRUCT_NUMBERS} numbers to be a buffer's element"
            )));
        }
        let mut numbers = Vec::new();
        list(&fields, 0, &mut numbers);
        if numbers
            .iter()
            .any(|(element, offset)| offset.saturating_add(element.size()) > size)
        {
            return Err(invalid(format!("a field lies past the end of `{name}`")));
        }
        Ok(Self {
            name,
            size,
            fields,
            numbers,
        })
    }
}

/// How many numbers some fields hold. An empty field counts as too many, as WGSL has none.
fn count(fields: &[Field]) -> u64 {
    let of_field = |field: &Field| {
        let each = match &field.item {
            FieldItem::Number(_) => 1,
            FieldItem::Fields(inner) => count(inner),
        };
        let all = (field.shape()).fold(each, |all, len| all.saturating_mul(len as u64));
        if all == 0 { u64::MAX } else { all }
    };
    fields.iter().map(of_field).fold(0, u64::saturating_add)
}

fn list(fields: &[Field], start: usize, numbers: &mut Vec<(Element, usize)>) {
    for field in fields {
        for item in 0..field.shape().product() {
            let (mut rest, mut offset) = (item, start.saturating_add(field.offset as usize));
            for [len, stride] in field
                .axes
                .iter()
                .rev()
                .map(|axis| axis.map(|it| it as usize))
            {
                (rest, offset) = (
                    rest / len,
                    offset.saturating_add(stride.saturating_mul(rest % len)),
                );
            }
            match &field.item {
                FieldItem::Number(element) => numbers.push((*element, offset)),
                FieldItem::Fields(inner) => list(inner, offset, numbers),
            }
        }
    }
}

impl Field {
    fn all(of: &kernelgraph_ir::Struct) -> Result<Vec<Self>> {
        let field = |member: &kernelgraph_ir::Member| {
            let (mut ty, mut axes) = (member.ty.clone(), Vec::new());
            let lacks = |what: &str| {
                invalid(format!(
                    "`{}` cannot be a buffer's element, as `{}` is {what}",
                    of.name, member.name
                ))
            };
            while let Some(array) = ty.sequence() {
                axes.push([
                    ty.part_count()
                        .ok_or_else(|| lacks("an array of no fixed length"))?,
                    array.stride,
                ]);
                ty = array.element;
            }
            let item = match (&ty, ty.scalar()) {
                (Type::Struct(inner), _) => FieldItem::Fields(Self::all(inner)?),
                (_, Some(Scalar::U32)) => FieldItem::Number(Element::U32),
                (_, Some(Scalar::I32)) => FieldItem::Number(Element::I32),
                (_, Some(Scalar::F32)) => FieldItem::Number(Element::F32),
                (_, Some(Scalar::F16)) => FieldItem::Number(Element::F16),
                _ => {
                    return Err(lacks(&format!(
                        "made of {ty}, and not of u32, i32, f32 or f16"
                    )));
                }
            };
            Ok(Self {
                name: member.name.clone(),
                offset: member.offset,
                axes,
                item,
            })
        };
        of.members.iter().map(field).collect()
    }

    pub fn shape(&self) -> impl Iterator<Item = usize> {
        self.axes.iter().map(|axis| axis[0] as usize)
    }

    fn value(&self, axes: &[[u32; 2]], next: &mut impl FnMut() -> f64) -> Value {
        match (axes, &self.item) {
            ([[len, _], inner @ ..], _) => {
                Value::List((0..*len).map(|_| self.value(inner, next)).collect())
            }
            ([], FieldItem::Fields(fields)) => value(fields, next),
            ([], FieldItem::Number(Element::F16 | Element::F32)) => Value::Float(next()),
            ([], FieldItem::Number(_)) => Value::Integer(next() as i128),
        }
    }
}

/// A struct whose numbers are the `next` ones.
pub(super) fn value(fields: &[Field], next: &mut impl FnMut() -> f64) -> Value {
    Value::fields(
        fields
            .iter()
            .map(|field| (field.name.as_str(), field.value(&field.axes, next))),
    )
}

impl Struct {
    pub(crate) fn new(ty: &Type) -> Result<Arc<Self>> {
        let Type::Struct(of) = ty else {
            return Err(invalid(format!("{ty} is not a struct")));
        };
        let (name, size, fields) = (of.name.clone(), ty.size() as usize, Field::all(of)?);
        Stored { name, size, fields }.try_into().map(Arc::new)
    }

    /// Its name in the shader.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The bytes from one to the next in an array.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The type and offset of each of its numbers, in order.
    pub fn numbers(&self) -> &[(Element, usize)] {
        &self.numbers
    }

    /// A name for each of those, such as `position[0]`.
    pub fn number_names(&self) -> Vec<String> {
        let mut names = vec![String::new(); self.numbers.len()];
        for Leaf {
            name,
            shape,
            places,
        } in self.leaves()
        {
            for (mut rest, place) in places.into_iter().enumerate() {
                for len in shape.iter().rev() {
                    names[place].insert_str(0, &format!("[{}]", rest % len));
                    rest /= len;
                }
                names[place].insert_str(0, &name);
            }
        }
        names
    }

    pub(super) fn leaves(&self) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        let whole = Leaf {
            name: String::new(),
            shape: Vec::new(),
            places: vec![0],
        };
        add_leaves(&self.fields, &whole, &mut leaves);
        leaves
    }

    /// Its fields in a few words, which differ if their names, types or places do. Saved states hold these.
    pub(crate) fn describe(&self) -> String {
        let mut words = String::new();
        for Leaf {
            name,
            shape,
            places,
        } in self.leaves()
        {
            let (element, offset) = self.numbers[places[0]];
            let shape = if shape.is_empty() {
                String::new()
            } else {
                format!("{shape:?}")
            };
            _ = write!(words, "{name}: {element}{shape} at {offset}, ");
        }
        format!("{{ {words}{} bytes }}", self.size)
    }
}

/// The places of `outer` are those of the first number of each struct that has these fields.
fn add_leaves(fields: &[Field], outer: &Leaf, leaves: &mut Vec<Leaf>) {
    let mut first = 0;
    for field in fields {
        let (all, items) = (
            count(std::slice::from_ref(field)) as usize,
            field.shape().product::<usize>(),
        );
        let places = (outer.places.iter())
            .flat_map(|start| (0..items).map(move |item| start + first + item * (all / items)));
        let leaf = Leaf {
            name: [
                outer.name.as_str(),
                if outer.name.is_empty() { "" } else { "." },
                &field.name,
            ]
            .concat(),
            shape: outer.shape.iter().copied().chain(field.shape()).collect(),
            places: places.collect(),
        };
        match &field.item {
            FieldItem::Number(_) => leaves.push(leaf),
            FieldItem::Fields(inner) => add_leaves(inner, &leaf, leaves),
        }
        first += all;
    }
}
