//! A device computes what WGSL defines. The specification and the interpreter say what that is.

use kernelgraph_ir::{self as ir, Argument, InterpretOptions};
use kernelgraph_test_kernels::{
    self as kernels, Program,
    conformance::{Form, batches},
    extensions::{self, Table},
    random, seeds,
};
use kernelgraph_wgpu::{
    Binding, Buffer, Device, ErrorKind, Feature, Graph, Optimize, Result, Value,
};

use serde_json::{Value as Json, json};

use crate::{
    scripts::{Judge, Script, optimizing},
    support::assert_error,
};

/// The contents of each of a program's buffers.
type Contents = Vec<Vec<u32>>;

fn in_place(value: &kernels::Value) -> Value {
    match value {
        &kernels::Value::Integer(number) => number.into(),
        &kernels::Value::Float(number) => number.into(),
        kernels::Value::List(items) => Value::List(items.iter().map(in_place).collect()),
        kernels::Value::Fields(all) => {
            Value::fields(all.iter().map(|it| (&*it.0, in_place(&it.1))))
        }
    }
}

fn module(program: &Program) -> ir::Module {
    let parsed = ir::Module::parse(&program.source);
    parsed.unwrap_or_else(|error| panic!("{}", error.render("test.wgsl", &program.source)))
}

/// Adds a program's launches to a graph, and returns its buffers.
fn add(graph: &mut Graph, program: &Program, launches: u64) -> Result<Vec<Buffer<u32>>> {
    let kernel = graph.module(&program.source)?.kernel("main")?;
    let name = format!("kernel {}", graph.nodes().count());
    let kernel = graph.specialize(kernel, &name, program.overrides.iter().copied())?;
    let (mut op, mut buffers) = (kernel.workgroups(program.workgroups), Vec::new());
    for given in &program.buffers {
        let buffer = graph.buffer_from(given.name, &given.words);
        let value = given.value.as_ref().map(in_place);
        op = op.bind(given.name, value.map_or(buffer.into(), Binding::from));
        buffers.push(buffer);
    }
    for _ in 0..launches {
        graph.add(op.clone())?;
    }
    Ok(buffers)
}

/// Runs some programs in one graph, so that the optimiser can fuse the launches of one and batch those of several.
async fn run(
    device: &Device,
    programs: &[&Program],
    launches: u64,
    optimize: Optimize,
) -> Result<Vec<Contents>> {
    let mut graph = Graph::new();
    let buffers = programs.iter().map(|it| add(&mut graph, it, launches));
    let buffers = buffers.collect::<Result<Vec<_>>>()?;
    let compiler = device.compiler().optimize(optimize);
    let mut executable = compiler.compile(&graph, &buffers)?;
    executable.run()?;
    let mut all = vec![Contents::new(); programs.len()];
    for (contents, buffers) in all.iter_mut().zip(buffers) {
        for buffer in buffers {
            contents.push(executable.read(buffer).await?);
        }
    }
    // A rewritten kernel that the device refuses gives way to its nodes, with only a warning.
    assert_eq!(executable.warnings(), [""; 0]);
    Ok(all)
}

/// The buffer `results` after one launch. A device that lacks one of the program's features must refuse it.
async fn results(device: &Device, program: &Program) -> Result<Option<Vec<u32>>> {
    let outcome = run(device, &[program], 1, Optimize::Off).await;
    let lacks = |feature: &&Feature| !device.facts().features.contains(feature);
    if let Some(feature) = module(program).features().iter().find(lacks) {
        assert_error(outcome, ErrorKind::Unsupported, &[&feature.to_string()]);
        return Ok(None);
    }
    Ok(Some(outcome?.remove(0).remove(1)))
}

fn interpret(program: &Program, launches: u64, options: InterpretOptions) -> Contents {
    let module = module(program);
    let overrides = program.overrides.iter().map(|it| (it.0.into(), it.1));
    let kernel = module.lower(0, &overrides.collect::<Vec<_>>()).unwrap();
    let buffers = &program.buffers;
    let arguments = module.interface(0).bindings.iter().map(|binding| {
        let memory = buffers.iter().position(|it| it.name == binding.name);
        let memory = memory.expect("a buffer for each binding");
        let range = 0..4 * buffers[memory].words.len() as u64;
        Argument::Buffer { memory, range }
    });
    let (arguments, grid): (Vec<_>, _) = (arguments.collect(), [program.workgroups, 1, 1]);
    let bytes = buffers.iter().map(|it| bytemuck::cast_slice(&it.words));
    let mut memory: Vec<Vec<u8>> = bytes.map(Vec::from).collect();
    for _ in 0..launches {
        ir::interpret(&kernel, grid, &arguments, &mut memory, options).unwrap();
    }
    let words = memory.iter().map(|it| bytemuck::pod_collect_to_vec(it));
    words.collect()
}

async fn conforms(device: &Device, form: Form, f16: bool) -> Result<()> {
    let mut failures = Vec::new();
    for batch in batches(form, f16) {
        let found = results(device, &batch.program).await?;
        failures.extend(found.iter().flat_map(|found| batch.failures(found)));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

pub(crate) async fn operations_conform(device: &Device) -> Result<()> {
    conforms(device, Form::Loaded, false).await
}

pub(crate) async fn operations_on_f16_conform(device: &Device) -> Result<()> {
    conforms(device, Form::Loaded, true).await
}

pub(crate) async fn operations_with_constant_operands_conform(device: &Device) -> Result<()> {
    conforms(device, Form::Folded, false).await?;
    conforms(device, Form::Folded, true).await
}

/// Checks the table for each type against the interpreter, whose options may depend on the device's first result.
async fn agrees(
    device: &Device,
    types: &[&str],
    table: fn(&str) -> Table,
    options: fn(&str, u32) -> InterpretOptions,
) -> Result<()> {
    let mut failures = Vec::new();
    for ty in types {
        let table = table(ty);
        if let Some(found) = results(device, &table.program).await? {
            let expected = interpret(&table.program, 1, options(ty, found[0]));
            let wrong = table.failures(&expected[1], &found);
            failures.extend(wrong.iter().map(|it| format!("for {ty}, {it}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn usual(_: &str, _: u32) -> InterpretOptions {
    InterpretOptions::default()
}

pub(crate) async fn integers_of_16_and_64_bits_agree(device: &Device) -> Result<()> {
    let types = ["i16", "u16", "i64", "u64"];
    agrees(device, &types, extensions::integers, usual).await
}

pub(crate) async fn doubles_agree(device: &Device) -> Result<()> {
    agrees(device, &["f64"], |_| extensions::doubles(), usual).await
}

pub(crate) async fn atomics_agree(device: &Device) -> Result<()> {
    let types = ["i32", "u32", "i64", "u64"];
    agrees(device, &types, extensions::atomics, usual).await
}

pub(crate) async fn subgroups_agree(device: &Device) -> Result<()> {
    let options = |ty: &str, size| InterpretOptions {
        subgroup_size: match ty {
            "f32" => f32::from_bits(size) as u32,
            _ => size,
        },
        ..Default::default()
    };
    let types = ["i32", "u32", "f32"];
    agrees(device, &types, extensions::subgroups, options).await
}

pub(crate) async fn random_kernels_agree(device: &Device) -> Result<()> {
    let mut failures = Vec::new();
    for first in (0..seeds(12)).step_by(2) {
        let (seeds, launches) = ([first, first + 1], 1 + first / 2 % 2);
        let programs = seeds.map(random::program);
        let programs = programs.each_ref();
        let expected = programs.map(|it| interpret(it, launches, InterpretOptions::default()));
        for optimize in [Optimize::Off, Optimize::On] {
            let found = match run(device, &programs, launches, optimize).await {
                Ok(found) => found,
                Err(error) => {
                    failures.push(format!("seeds {seeds:?}, {optimize:?}: {error}"));
                    continue;
                }
            };
            for (at, seed) in seeds.iter().enumerate() {
                let mut all =
                    (programs[at].buffers.iter()).zip(expected[at].iter().zip(&found[at]));
                let difference = all.find_map(|(buffer, (a, b))| buffer.difference(a, b));
                failures.extend(difference.map(|it| format!("seed {seed}, {optimize:?}: {it}")));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

fn value_json(value: &kernels::Value) -> Json {
    match value {
        &kernels::Value::Integer(number) => number.into(),
        // As an expression, a number can also be infinite or NaN.
        &kernels::Value::Float(number) => format!("{:?}", f64::from(number))
            .replace("inf", "Infinity")
            .into(),
        kernels::Value::List(items) => items.iter().map(value_json).collect(),
        kernels::Value::Fields(all) => all.iter().map(|it| (&it.0, value_json(&it.1))).collect(),
    }
}

/// A script that launches a program, and reads each of its buffers.
fn script(name: String, program: &Program, launches: usize, options: Json, judge: Judge) -> Script {
    let names = || program.buffers.iter().map(|it| it.name);
    let buffers =
        (program.buffers.iter()).map(|it| (it.name, json!({ "type": "u32", "data": it.words })));
    let bind = (program.buffers.iter()).map(|it| {
        (
            it.name,
            it.value.as_ref().map_or(it.name.into(), value_json),
        )
    });
    let overrides = Json::from_iter(program.overrides.iter().copied());
    let launch = json!({ "kernel": "main", "bind": Json::from_iter(bind), "workgroups": program.workgroups });
    let graph = json!({
        "outputs": Json::from_iter(names()),
        "kernels": { "main": { "source": program.source, "overrides": overrides } },
        "buffers": Json::from_iter(buffers),
        "nodes": vec![launch; launches],
    });
    let calls = Json::from_iter(
        [json!(["run"])]
            .into_iter()
            .chain(names().map(|it| json!(["read", it]))),
    );
    let features = Vec::from_iter(
        module(program)
            .features()
            .iter()
            .copied()
            .filter(|&it| it != Feature::PackedF16),
    );
    let json = json!({ "name": name, "graph": graph, "options": options, "features": features, "calls": calls });
    Script { json, judge }
}

pub(crate) fn scripts() -> Vec<Script> {
    let mut all = Vec::new();
    for (form, f16) in [
        (Form::Loaded, false),
        (Form::Loaded, true),
        (Form::Folded, false),
        (Form::Folded, true),
    ] {
        for batch in batches(form, f16) {
            let (name, program) = (format!("conformance {}", all.len()), batch.program.clone());
            all.push(script(
                name,
                &program,
                1,
                optimizing(false),
                Box::new(move |found| batch.failures(&found[1])),
            ));
        }
    }
    for ty in ["i32", "u32"] {
        let table = extensions::atomics(ty);
        let program = table.program.clone();
        let judge = move |found: &Contents| {
            table.failures(&interpret(&table.program, 1, usual(ty, 0))[1], &found[1])
        };
        all.push(script(
            format!("atomics {ty}"),
            &program,
            1,
            optimizing(false),
            Box::new(judge),
        ));
    }
    for seed in 0..seeds(12) {
        let (program, launches) = (random::program(seed), 1 + seed / 2 % 2);
        let (own, options) = (program.clone(), optimizing(seed % 4 != 0));
        let judge = move |found: &Contents| {
            let all = (own.buffers.iter())
                .zip(interpret(&own, launches, InterpretOptions::default()))
                .zip(found);
            Vec::from_iter(
                all.filter_map(|((buffer, expected), found)| buffer.difference(&expected, found)),
            )
        };
        all.push(script(
            format!("kernel {seed}"),
            &program,
            launches as usize,
            options,
            Box::new(judge),
        ));
    }
    all
}
