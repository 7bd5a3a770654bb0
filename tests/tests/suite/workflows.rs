//! Edges inferred for recorded scientific workflows (WfFormat 1.5) equal the recorded ones.
//!
//! `KERNELGRAPH_WORKFLOWS=FOLDER cargo test --test suite workflows -- --ignored`

use std::collections::{BTreeMap, BTreeSet};

use kernelgraph_wgpu::{Graph, Result};
use serde_json::Value;

struct Task<'a> {
    id: &'a str,
    inputs: Vec<&'a str>,
    outputs: Vec<&'a str>,
    parents: Vec<&'a str>,
}

#[test]
#[ignore = "needs KERNELGRAPH_WORKFLOWS, a folder of recorded workflows"]
fn inferred_edges_equal_the_recorded_ones() -> Result<()> {
    let folder = std::env::var_os("KERNELGRAPH_WORKFLOWS").expect("KERNELGRAPH_WORKFLOWS");
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = Vec::from_iter(paths.filter(|path| path.extension() == Some("json".as_ref())));
    assert!(!paths.is_empty(), "the folder has no workflows");
    for path in paths {
        let json: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let tasks = json["workflow"]["specification"]["tasks"]
            .as_array()
            .unwrap();
        let tasks = in_data_order(tasks.iter().map(Task::new).collect());
        let recorded = tasks.iter().flat_map(|task| {
            let parents = task.parents.iter();
            parents.map(|parent| (parent.to_string(), task.id.to_owned()))
        });
        let recorded = BTreeSet::from_iter(recorded);
        assert_eq!(inferred_edges(&tasks)?, recorded, "{}", path.display());
        println!(
            "{}: {} tasks, {} edges",
            path.display(),
            tasks.len(),
            recorded.len()
        );
    }
    Ok(())
}

impl<'a> Task<'a> {
    fn new(task: &'a Value) -> Self {
        let list = |key: &str| {
            let items = task[key].as_array().unwrap().iter();
            items.map(|item| item.as_str().unwrap()).collect()
        };
        Self {
            id: task["id"].as_str().unwrap(),
            inputs: list("inputFiles"),
            outputs: list("outputFiles"),
            parents: list("parents"),
        }
    }

    /// A kernel that reads each input and writes each output. Only its body tells which is which.
    fn source(&self) -> String {
        let files = self.inputs.len() + self.outputs.len();
        let declarations = (0..files)
            .map(|i| format!("@group(0) @binding({i}) var<storage, read_write> file{i}: u32;\n"));
        let statements = (0..files).map(|i| match i < self.inputs.len() {
            true => format!("sum += file{i};\n"),
            false => format!("file{i} = sum;\n"),
        });
        format!(
            "{}@compute @workgroup_size(1) fn task() {{ var sum = 0u; {} }}",
            String::from_iter(declarations),
            String::from_iter(statements)
        )
    }
}

/// Puts each file's writer before its readers, without looking at the recorded edges.
fn in_data_order(mut tasks: Vec<Task<'_>>) -> Vec<Task<'_>> {
    let mut ordered = Vec::new();
    while !tasks.is_empty() {
        let unmade = BTreeSet::from_iter(tasks.iter().flat_map(|task| &task.outputs));
        let is_ready = |task: &Task<'_>| task.inputs.iter().all(|file| !unmade.contains(file));
        let ready = tasks
            .iter()
            .position(is_ready)
            .expect("a workflow has no cycle");
        ordered.push(tasks.remove(ready));
    }
    ordered
}

fn inferred_edges(tasks: &[Task<'_>]) -> Result<BTreeSet<(String, String)>> {
    let (mut graph, mut files) = (Graph::new(), BTreeMap::new());
    for task in tasks {
        let kernel = graph.module(&task.source())?.kernel("task")?;
        let mut op = kernel.threads(1).name(task.id).keep();
        for (index, &name) in task.inputs.iter().chain(&task.outputs).enumerate() {
            let file = files
                .entry(name)
                .or_insert_with(|| graph.buffer::<u32>(name, 1));
            op = op.bind(&format!("file{index}"), *file);
        }
        graph.add(op)?;
    }
    let edges = graph.plan(())?.edges().into_iter();
    edges
        .map(|edge| Ok((graph.node_name(edge.from)?, graph.node_name(edge.to)?)))
        .collect()
}
