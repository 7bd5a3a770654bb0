//! GPT-2's weights, read from a safetensors file or generated.

use std::path::Path;

use rand::{Rng, SeedableRng, rngs::SmallRng};
use safetensors::{Dtype, SafeTensors};

use crate::Result;

/// The most tokens that GPT-2 can attend to.
pub const CONTEXT: usize = 1024;

/// Each matrix has a row for each output.
pub struct Weights {
    pub width: usize,
    pub embeddings: Vec<f32>,
    pub positions: Vec<f32>,
    pub layers: Vec<Vec<(String, Vec<f32>)>>,
    /// The last layer norm's weight and bias.
    pub norm: [Vec<f32>; 2],
}

impl Weights {
    pub fn load(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let bytes = std::fs::read(path)?;
            let file = SafeTensors::deserialize(&bytes)?;
            let find = |name: &str| {
                file.tensor(&format!("transformer.{name}"))
                    .or_else(|_| file.tensor(name))
            };
            let &[vocabulary, width] = find("wte.weight")?.shape() else {
                return Err("wte.weight is no matrix".into());
            };
            let layers = (0..)
                .take_while(|layer| find(&format!("h.{layer}.ln_1.weight")).is_ok())
                .count();
            Self::gather(vocabulary, width, layers, |name, shape| {
                let tensor = find(name)?;
                if (tensor.dtype(), tensor.shape()) != (Dtype::F32, shape) {
                    return Err(format!(
                        "{name} is {:?} {:?}, and F32 {shape:?} is needed",
                        tensor.dtype(),
                        tensor.shape()
                    )
                    .into());
                }
                Ok(bytemuck::pod_collect_to_vec(tensor.data()))
            })
        };
        read().map_err(|cause| format!("{}: {cause}", path.display()).into())
    }

    /// Random weights of the small GPT-2's shapes, for timing.
    pub fn generate(layers: usize) -> Result<Self> {
        Self::random(50_257, 768, layers)
    }

    /// Random weights of any shapes.
    pub fn random(vocabulary: usize, width: usize, layers: usize) -> Result<Self> {
        let mut random = SmallRng::seed_from_u64(0);
        Self::gather(vocabulary, width, layers, |_, shape| {
            Ok((0..shape.iter().product())
                .map(|_| random.random_range(-0.04..0.04))
                .collect())
        })
    }

    fn gather(
        vocabulary: usize,
        width: usize,
        layers: usize,
        mut tensor: impl FnMut(&str, &[usize]) -> Result<Vec<f32>>,
    ) -> Result<Self> {
        if width == 0
            || !width.is_multiple_of(256)
            || !(1..=1 << 16).contains(&vocabulary)
            || layers == 0
        {
            let found = format!("{layers} layers of width {width} and {vocabulary} tokens");
            return Err(format!(
                "the model has {found}; the kernels need a multiple of 256 and at most 65536 tokens"
            )
            .into());
        }
        let layers = (0..layers).map(|index| {
            layer(width, |name, shape| {
                tensor(&format!("h.{index}.{name}"), shape)
            })
        });
        Ok(Self {
            width,
            layers: layers.collect::<Result<_>>()?,
            embeddings: tensor("wte.weight", &[vocabulary, width])?,
            positions: tensor("wpe.weight", &[CONTEXT, width])?,
            norm: [
                tensor("ln_f.weight", &[width])?,
                tensor("ln_f.bias", &[width])?,
            ],
        })
    }

    pub fn vocabulary(&self) -> usize {
        self.embeddings.len() / self.width
    }

    /// The bytes of weights that decoding one token reads.
    pub fn bytes_per_token(&self) -> usize {
        4 * (self.embeddings.len()
            + self
                .layers
                .iter()
                .flatten()
                .map(|(_, tensor)| tensor.len())
                .sum::<usize>())
    }
}

fn layer(
    width: usize,
    mut tensor: impl FnMut(&str, &[usize]) -> Result<Vec<f32>>,
) -> Result<Vec<(String, Vec<f32>)>> {
    let mut tensors = Vec::new();
    for name in ["ln_1.weight", "ln_1.bias", "ln_2.weight", "ln_2.bias"] {
        tensors.push((name.to_owned(), tensor(name, &[width])?));
    }
    for (name, inputs, outputs, parts) in [
        (
            "attn.c_attn",
            width,
            3 * width,
            &["attn.query", "attn.key", "attn.value"][..],
        ),
        ("attn.c_proj", width, width, &["attn.c_proj"]),
        ("mlp.c_fc", width, 4 * width, &["mlp.c_fc"]),
        ("mlp.c_proj", 4 * width, width, &["mlp.c_proj"]),
    ] {
        let weight = transpose(
            &tensor(&format!("{name}.weight"), &[inputs, outputs])?,
            inputs,
            outputs,
        );
        for (kind, whole) in [
            ("weight", weight),
            ("bias", tensor(&format!("{name}.bias"), &[outputs])?),
        ] {
            let pieces = parts.iter().zip(whole.chunks(whole.len() / parts.len()));
            tensors.extend(pieces.map(|(part, piece)| (format!("{part}.{kind}"), piece.to_vec())));
        }
    }
    Ok(tensors)
}

fn transpose(matrix: &[f32], rows: usize, columns: usize) -> Vec<f32> {
    (0..rows * columns)
        .map(|index| matrix[index % rows * columns + index / rows])
        .collect()
}
