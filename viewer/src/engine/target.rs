//! Where and how a document is compiled.

use std::ops::{Deref, DerefMut};
use std::sync::mpsc;

use kernelgraph_wgpu::{
    Compiler, Device, Executable, Graph, Optimize, Resource, Result, Tuning, wgpu_30,
};

use crate::platform;

#[derive(Clone, Default)]
pub struct Target {
    /// The chosen one first.
    pub devices: Vec<Device>,
    pub as_written: bool,
    /// All that has been tuned so far. An edit makes a choice stale, and undoing it makes it good again.
    pub tuning: Tuning,
    /// The viewer waits for this to hang up, so a compile that was cancelled is out of the driver before the process ends.
    pub alive: Option<mpsc::Sender<()>>,
}

/// An executable that stops its runs when it is dropped.
pub struct Program(Executable);

impl Target {
    /// Compiles on another thread, so that nothing has to wait for a compile that is cancelled.
    pub async fn compile(
        &self,
        graph: &Graph,
        phase: Option<&str>,
        outputs: Vec<Resource>,
        export: Option<Resource>,
    ) -> Result<Program> {
        let (target, graph, phase) = (self.clone(), graph.snapshot(), phase.map(str::to_owned));
        let compiling = platform::offload(move || {
            let Self {
                mut devices,
                as_written,
                tuning,
                alive: _alive,
            } = target;
            // The other devices are needed only as far as nodes are pinned to them.
            let last_pinned = graph
                .data()
                .nodes
                .values()
                .filter_map(|node| node.device)
                .max();
            devices.truncate(usize::from(last_pinned.unwrap_or(0)) + 1);
            let optimize = if as_written {
                Optimize::Off
            } else {
                Optimize::On
            };
            let compiler = Compiler::new(&devices).optimize(optimize).tuning(&tuning);
            let compiler = phase.as_deref().into_iter().fold(compiler, Compiler::phase);
            export
                .into_iter()
                .fold(compiler, wgpu_30::export)
                .compile(&graph, outputs)
        });
        let program = Program(compiling.await?);
        program.finish().await?;
        Ok(program)
    }
}

impl Deref for Program {
    type Target = Executable;

    fn deref(&self) -> &Executable {
        &self.0
    }
}

impl DerefMut for Program {
    fn deref_mut(&mut self) -> &mut Executable {
        &mut self.0
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
