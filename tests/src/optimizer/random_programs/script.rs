//! The same programs as scripts, under the default recipe.

use kernelgraph_ir::Module;
use kernelgraph_test_kernels::seeds;
use kernelgraph_wgpu::{Format, TextureShape};
use rand::{Rng, SeedableRng, rngs::SmallRng};
use serde_json::{Map, Value as Json, json};

use super::{
    Model,
    generate::{self, BINS, BUFFERS, Node, Program},
};
use crate::scripts::{Script, exactly};

pub(crate) fn scripts() -> impl Iterator<Item = Script> {
    (0..seeds(12)).map(|seed| script(seed + (1 << 20)))
}

fn node(of: &Node, kernels: &mut Map<String, Json>) -> Json {
    let array = |at: usize| format!("array{at}");
    match of {
        Node::Launch(launch) => {
            let (kernel, module) = (
                format!("k{}", kernels.len()),
                Module::parse(&launch.source).expect("it is valid"),
            );
            kernels.insert(kernel.clone(), json!({ "source": launch.source }));
            let bind = module.interface(0).bindings.iter().map(|it| {
                let bound = launch.arrays.get(it.binding as usize);
                (&it.name, bound.map_or("width".into(), |&at| array(at)))
            });
            json!({ "kernel": kernel, "bind": Json::from_iter(bind), "threads": launch.threads })
        }
        &Node::Copy(from, to) => json!({ "copy": { "from": array(from), "to": array(to) } }),
        &Node::Clear(target) => json!({ "clear": array(target) }),
        Node::Repeat(turns, body) => {
            json!({ "repeat": turns, "nodes": Json::from_iter(body.iter().map(|it| node(it, kernels))) })
        }
    }
}

/// The width is a parameter in every other program, and then changes between runs.
fn script(seed: u64) -> Script {
    let Program { size, nodes } = generate::program(seed);
    let ([width, height], rng, is_parameter) = (
        size,
        &mut SmallRng::seed_from_u64(!seed),
        seed.is_multiple_of(2),
    );
    let mut model = Model {
        shape: TextureShape::d2(width, height, Format::R32Uint),
        memory: Vec::new(),
        width,
    };
    let (mut graph, mut scratch) = (json!({}), Vec::new());
    for at in 0..=BINS {
        let len = if at == BINS { 16 } else { width * height };
        let data = Vec::from_iter((0..len).map(|_| rng.random_range(0..1000_u32)));
        let (table, mut keys) = match at {
            BUFFERS..BINS => ("textures", json!({ "format": "r32uint", "size": size })),
            _ => ("buffers", json!({ "type": "u32", "len": len })),
        };
        match at < 2 || rng.random_ratio(1, 4) {
            true => keys["data"] = json!(data),
            false => scratch.push(at),
        }
        graph[table][format!("array{at}")] = keys;
        model.memory.push(bytemuck::cast_slice(&data).into());
    }
    let outputs = Vec::from_iter((0..=BINS).filter(|&at| at == 0 || at == BINS || rng.random()));
    let mut kernels = Map::new();
    graph["nodes"] = nodes.iter().map(|it| node(it, &mut kernels)).collect();
    graph["kernels"] = kernels.into();
    graph["outputs"] = outputs.iter().map(|at| format!("array{at}")).collect();
    graph[if is_parameter {
        "parameters"
    } else {
        "constants"
    }] = json!({ "width": width });
    let (mut calls, mut expected) = (Vec::new(), Vec::new());
    for next_width in [width, width - 3, width] {
        if is_parameter {
            calls.push(json!(["set", "width", next_width]));
            model.width = next_width;
        }
        calls.push(json!(["run"]));
        scratch.iter().for_each(|&at| model.memory[at].fill(0));
        model.run(&nodes);
        calls.extend(
            outputs
                .iter()
                .map(|at| json!(["read", format!("array{at}")])),
        );
        expected.extend(
            outputs
                .iter()
                .map(|&at| bytemuck::pod_collect_to_vec(&model.memory[at])),
        );
    }
    Script {
        json: json!({ "name": format!("restructured {seed}"), "graph": graph, "calls": calls }),
        judge: exactly(expected),
    }
}
