//! GPT-2 as a graph: a `prefill` and a `decode` phase over one set of weights and one key-value cache.

use kernelgraph_wgpu::{
    Buffer, Count, Extent, Graph, Kernel, Lifetime, Module, Op, Result, Value, fields,
};

use crate::weights::{CONTEXT, Weights};

/// The most tokens that one prefill run takes.
pub const PREFILL_ROWS: usize = 64;
/// The most bytes that WebGPU promises one binding can have.
const BINDING_SIZE: usize = 128 << 20;

/// The graph, and the handles that generating needs.
pub struct Model {
    pub graph: Graph,
    /// The prompt, then each token that was picked.
    pub tokens: Buffer<u32>,
    /// How many tokens are in the cache.
    pub position: Buffer<u32>,
    pub logits: Buffer<f32>,
    /// How many tokens a prefill run takes.
    pub rows: Count,
}

/// The kernels of `ops.wgsl` in one graph, for rows of one width.
struct Ops {
    module: Module,
    width: usize,
}

impl Ops {
    fn new(graph: &mut Graph, width: usize) -> Result<Self> {
        Ok(Self {
            module: graph.named_module("ops.wgsl", include_str!("ops.wgsl"))?,
            width,
        })
    }

    fn kernel(&self, graph: &mut Graph, name: &str) -> Result<Kernel> {
        graph.specialize(
            self.module.kernel(name)?,
            name,
            [("WIDTH", self.width as f64)],
        )
    }

    fn matmul(&self, graph: &mut Graph, outputs: usize) -> Result<Kernel> {
        let sizes = [("WIDTH", self.width as f64), ("OUTPUTS", outputs as f64)];
        graph.specialize(self.module.kernel("matmul")?, "matmul", sizes)
    }
}

/// A transformer layer under construction. Its weights are ports, named as in the checkpoint.
struct Layer {
    graph: Graph,
    rows: Count,
    max_rows: usize,
    width: usize,
}

impl Layer {
    fn build(width: usize, max_rows: usize) -> Result<Graph> {
        let mut graph = Graph::new();
        let rows = graph.count("rows", 1, max_rows as u32)?;
        let hidden = graph.port::<f32>("hidden", max_rows * width);
        let position = graph.port::<u32>("position", 1);
        let [keys, values] =
            ["keys", "values"].map(|name| graph.port::<f32>(name, CONTEXT * width));
        let mut layer = Self {
            graph,
            rows,
            max_rows,
            width,
        };

        let normed = layer.norm("ln_1", hidden)?;
        let query = layer.linear("attn.query", normed, width, width)?;
        for (name, cache) in [("attn.key", keys), ("attn.value", values)] {
            let new = layer.linear(name, normed, width, width)?;
            layer.each(name, "append", width, |op| {
                op.bind("input", new)
                    .bind("output", cache)
                    .bind("position", position)
            })?;
        }
        let (attend, attended) = (
            layer.kernel("attend", width)?,
            layer.scratch("attended", width),
        );
        let attend = attend
            .workgroups((width / 64, rows))
            .name("attn/attend")
            .bind("position", position);
        layer.graph.add(
            attend
                .bind("input4", query)
                .bind("keys", keys)
                .bind("values", values)
                .bind("output4", attended),
        )?;
        let projected = layer.linear("attn.c_proj", attended, width, width)?;
        layer.each("attn", "add", width, |op| {
            op.bind("input", projected).bind("output", hidden)
        })?;

        let normed = layer.norm("ln_2", hidden)?;
        let wide = layer.linear("mlp.c_fc", normed, width, 4 * width)?;
        layer.each("mlp", "gelu", 4 * width, |op| op.bind("output", wide))?;
        let projected = layer.linear("mlp.c_proj", wide, 4 * width, width)?;
        layer.each("mlp", "add", width, |op| {
            op.bind("input", projected).bind("output", hidden)
        })?;
        Ok(layer.graph)
    }

    fn kernel(&mut self, name: &str, width: usize) -> Result<Kernel> {
        Ops::new(&mut self.graph, width)?.kernel(&mut self.graph, name)
    }

    fn scratch(&mut self, name: &str, width: usize) -> Buffer<f32> {
        self.graph
            .buffer_with(name, self.max_rows * width, Lifetime::Uninitialized)
    }

    /// Adds a launch with a thread for each element of each row.
    fn each(
        &mut self,
        group: &str,
        kernel: &str,
        width: usize,
        bind: impl FnOnce(Op) -> Op,
    ) -> Result<()> {
        let launch = self.kernel(kernel, width)?.threads((width, self.rows));
        self.graph
            .add(bind(launch).name(format!("{}/{kernel}", group.replace('.', "/"))))
            .map(drop)
    }

    fn norm(&mut self, name: &str, input: Buffer<f32>) -> Result<Buffer<f32>> {
        let [weight, bias] = ["weight", "bias"].map(|part| {
            self.graph
                .port::<f32>(&format!("{name}.{part}"), self.width)
        });
        let output = self.scratch(name, self.width);
        let launch = self
            .kernel("layer_norm", self.width)?
            .workgroups((1, self.rows))
            .name(name);
        self.graph.add(
            launch
                .bind("input", input)
                .bind("weight", weight)
                .bind("bias", bias)
                .bind("output", output),
        )?;
        Ok(output)
    }

    fn linear(
        &mut self,
        name: &str,
        input: Buffer<f32>,
        inputs: usize,
        outputs: usize,
    ) -> Result<Buffer<f32>> {
        let weight = self
            .graph
            .port::<f32>(&format!("{name}.weight"), inputs * outputs);
        let bias = self.graph.port::<f32>(&format!("{name}.bias"), outputs);
        let output = self.scratch(name, outputs);
        let matmul = Ops::new(&mut self.graph, inputs)?.matmul(&mut self.graph, outputs)?;
        let launch = matmul
            .workgroups((outputs, self.rows))
            .name(format!("{}/matmul", name.replace('.', "/")));
        self.graph.add(
            launch
                .bind("input4", input)
                .bind("weight4", weight)
                .bind("output", output),
        )?;
        self.each(name, "add_bias", outputs, |op| {
            op.bind("bias", bias).bind("output", output)
        })?;
        Ok(output)
    }
}

/// What both phases use.
struct Shared {
    ops: Ops,
    tokens: Buffer<u32>,
    position: Buffer<u32>,
    /// The embedding table in parts that fit a binding: each one's first token, number of tokens and rows.
    shards: Vec<(usize, usize, Buffer<f32>)>,
    positions: Buffer<f32>,
    /// Each layer's weights and cache, by port.
    layers: Vec<Vec<(String, Buffer<f32>)>>,
}

impl Shared {
    fn new(graph: &mut Graph, weights: &Weights) -> Result<Self> {
        let width = weights.width;
        // A multiple of 64 tokens keeps each part's range of the logits aligned.
        let shard_tokens = BINDING_SIZE / (4 * width) / 64 * 64;
        let shards = weights.embeddings.chunks(shard_tokens * width).enumerate();
        let shards = shards.map(|(index, rows)| {
            (
                index * shard_tokens,
                rows.len() / width,
                graph.buffer_from(&format!("wte{index}"), rows),
            )
        });
        let shards = shards.collect();
        let layers = weights.layers.iter().enumerate().map(|(index, tensors)| {
            let name = |port: &str| format!("h.{index}.{port}");
            let mut ports = Vec::from_iter(
                tensors
                    .iter()
                    .map(|(port, data)| (port.clone(), graph.buffer_from(&name(port), data))),
            );
            for port in ["keys", "values"] {
                ports.push((
                    port.to_owned(),
                    graph.buffer_with(&name(port), CONTEXT * width, Lifetime::Persistent),
                ));
            }
            ports
        });
        Ok(Self {
            layers: layers.collect(),
            shards,
            positions: graph.buffer_from("wpe", &weights.positions),
            tokens: graph.buffer_with("tokens", CONTEXT + 1, Lifetime::Persistent),
            position: graph.buffer_from("position", &[0]),
            ops: Ops::new(graph, width)?,
        })
    }

    /// Takes `rows` tokens through all layers.
    fn trunk(
        &self,
        graph: &mut Graph,
        phase: &str,
        rows: impl Into<Extent> + Into<Value> + Copy,
        max_rows: usize,
    ) -> Result<Buffer<f32>> {
        let (width, name) = (self.ops.width, |node: &str| format!("{phase}/{node}"));
        let hidden =
            graph.buffer_with::<f32>(&name("hidden"), max_rows * width, Lifetime::Uninitialized);
        let each = |kernel: Kernel| {
            kernel
                .threads((width, rows))
                .phase(phase)
                .bind("position", self.position)
                .bind("output", hidden)
        };
        let embed = self.ops.kernel(graph, "embed")?;
        for (index, &(first, len, table)) in self.shards.iter().enumerate() {
            let launch = each(embed)
                .name(name(&format!("embed{index}")))
                .bind("shard", fields! { first, len });
            graph.add(launch.bind("tokens", self.tokens).bind("weight", table))?;
        }
        let add_position = self.ops.kernel(graph, "add_position")?;
        graph.add(
            each(add_position)
                .name(name("add_position"))
                .bind("weight", self.positions),
        )?;
        let layer = Layer::build(width, max_rows)?;
        for (index, ports) in self.layers.iter().enumerate() {
            let instance = layer
                .instance()
                .name(name(&format!("layer{index}")))
                .phase(phase);
            let instance = instance
                .bind("rows", rows)
                .bind("hidden", hidden)
                .bind("position", self.position);
            graph.add(ports.iter().fold(instance, |instance, (port, buffer)| {
                instance.bind(port, *buffer)
            }))?;
        }
        Ok(hidden)
    }

    /// Scores every token as the next one.
    fn head(
        &self,
        graph: &mut Graph,
        weights: &Weights,
        hidden: Buffer<f32>,
    ) -> Result<Buffer<f32>> {
        let (weight, bias) = (
            graph.buffer_from("ln_f.weight", &weights.norm[0]),
            graph.buffer_from("ln_f.bias", &weights.norm[1]),
        );
        let normed = graph.buffer_with::<f32>("normed", weights.width, Lifetime::Uninitialized);
        let logits =
            graph.buffer_with::<f32>("logits", weights.vocabulary(), Lifetime::Uninitialized);
        let norm = self
            .ops
            .kernel(graph, "layer_norm")?
            .workgroups(1)
            .name("decode/ln_f")
            .phase("decode");
        graph.add(
            norm.bind("input", hidden)
                .bind("weight", weight)
                .bind("bias", bias)
                .bind("output", normed),
        )?;
        let matmul = self.ops.matmul(graph, weights.width)?;
        for (index, &(first, len, table)) in self.shards.iter().enumerate() {
            let launch = matmul
                .workgroups(len)
                .name(format!("decode/logits{index}"))
                .phase("decode");
            graph.add(
                launch
                    .bind("input4", normed)
                    .bind("weight4", table)
                    .bind("output", logits.range(first..first + len)),
            )?;
        }
        Ok(logits)
    }

    /// Appends the token with the greatest logit, after noise if there is a temperature.
    fn pick(
        &self,
        graph: &mut Graph,
        mut logits: Buffer<f32>,
        vocabulary: usize,
        (temperature, seed): (f32, u32),
    ) -> Result<()> {
        let launch = |name: &str, threads: usize| {
            Result::<_>::Ok(
                self.ops
                    .module
                    .kernel(name)?
                    .threads(threads)
                    .name(format!("decode/{name}"))
                    .phase("decode"),
            )
        };
        if temperature > 0.0 {
            let noisy = graph.buffer("noisy logits", vocabulary);
            let noise =
                launch("add_noise", vocabulary)?.bind("sampling", fields! { temperature, seed });
            graph.add(
                noise
                    .bind("position", self.position)
                    .bind("input", logits)
                    .bind("output", noisy),
            )?;
            logits = noisy;
        }
        let best = graph.buffer_with::<[u32; 2]>(
            "shortlist",
            vocabulary.div_ceil(256),
            Lifetime::Uninitialized,
        );
        graph.add(
            launch("shortlist", vocabulary)?
                .bind("input", logits)
                .bind("best", best),
        )?;
        let pick = launch("pick", 1)?.bind("candidates", best);
        graph
            .add(
                pick.bind("position", self.position)
                    .bind("sequence", self.tokens),
            )
            .map(drop)
    }
}

impl Model {
    /// Builds both phases. `sampling` is a temperature, 0 for greedy, and a seed.
    pub fn new(weights: &Weights, sampling: (f32, u32)) -> Result<Self> {
        let mut graph = Graph::new();
        let shared = Shared::new(&mut graph, weights)?;
        let advance = shared
            .ops
            .module
            .kernel("advance")?
            .threads(1)
            .bind("cursor", shared.position);

        let rows = graph.count("rows", 0, PREFILL_ROWS as u32)?;
        shared.trunk(&mut graph, "prefill", rows, PREFILL_ROWS)?;
        graph.add(
            advance
                .clone()
                .bind("rows", rows)
                .name("prefill/advance")
                .phase("prefill"),
        )?;

        let hidden = shared.trunk(&mut graph, "decode", 1, 1)?;
        let logits = shared.head(&mut graph, weights, hidden)?;
        shared.pick(&mut graph, logits, weights.vocabulary(), sampling)?;
        graph.add(
            advance
                .bind("rows", 1)
                .name("decode/advance")
                .phase("decode"),
        )?;
        Ok(Self {
            graph,
            tokens: shared.tokens,
            position: shared.position,
            logits,
            rows,
        })
    }
}

#[test]
fn a_check_finds_nothing() -> crate::Result<()> {
    let model = Model::new(&Weights::random(301, 256, 1)?, (0.8, 1))?;
    let checker = model.graph.checker().setup("prefill").phase("decode");
    let checker = checker
        .write(model.tokens.range(..3), &[5, 300, 9])
        .set(model.rows, 2);
    let report = checker.check((model.tokens, model.logits))?;
    assert!(report.findings.is_empty() && report.complete, "{report}");
    Ok(())
}
