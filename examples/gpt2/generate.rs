//! Running the model's two phases over one state.

use std::{collections::VecDeque, ops::ControlFlow};

use kernelgraph_wgpu::{Device, Executable, Optimize, State};

use crate::{
    Result,
    model::{Model, PREFILL_ROWS},
    weights::CONTEXT,
};

/// How many tokens are queued ahead of the one being read, so that the device never waits for the host.
const AHEAD: usize = 4;

pub struct Generator<'a> {
    model: &'a Model,
    prefill: Executable,
    pub decode: Executable,
}

impl<'a> Generator<'a> {
    pub fn new(model: &'a Model, device: &Device, optimize: Optimize) -> Result<Self> {
        let (graph, state) = (&model.graph, State::new());
        let phase = |name| {
            device
                .compiler()
                .phase(name)
                .state(&state)
                .optimize(optimize)
        };
        // Prefill is asked only for the cache, so all that follows the last layer's keys and values is pruned.
        let prefill = phase("prefill").compile(graph, graph.persistent_writes("prefill")?)?;
        let decode = phase("decode").compile(graph, (model.tokens, model.logits))?;
        Ok(Self {
            model,
            prefill,
            decode,
        })
    }

    /// Starts a new sequence, and fills the cache with all of the prompt but its last token.
    fn start(&mut self, prompt: &[u32], more: usize) -> Result<()> {
        if prompt.is_empty() || prompt.len().saturating_add(more) > CONTEXT {
            let (len, rule) = (
                prompt.len(),
                format!("it needs at least 1, and {CONTEXT} fit in all"),
            );
            return Err(format!(
                "the prompt has {len} tokens and {more} more are asked for; {rule}"
            )
            .into());
        }
        self.prefill
            .write(self.model.tokens.range(..prompt.len()), prompt)?;
        self.prefill.write(self.model.position, &[0])?;
        for chunk in prompt[..prompt.len() - 1].chunks(PREFILL_ROWS) {
            self.prefill.set(self.model.rows, chunk.len())?;
            self.prefill.run()?;
        }
        Ok(())
    }

    /// Each token's score as the one after `prompt`.
    pub fn logits(&mut self, prompt: &[u32]) -> Result<Vec<f32>> {
        self.start(prompt, 1)?;
        self.decode.run()?;
        Ok(self.decode.read(self.model.logits).wait()?)
    }

    /// Hands up to `count` tokens to `emit`, each as soon as the device has picked it.
    pub fn generate(
        &mut self,
        prompt: &[u32],
        count: usize,
        mut emit: impl FnMut(u32) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.start(prompt, count)?;
        let (mut places, mut reads) = (prompt.len()..prompt.len() + count, VecDeque::new());
        loop {
            for place in places.by_ref().take(AHEAD - reads.len()) {
                self.decode.run()?;
                reads.push_back(self.decode.read(self.model.tokens.range(place..=place)));
            }
            let Some(read) = reads.pop_front() else {
                return Ok(());
            };
            if emit(read.wait()?[0])?.is_break() {
                return Ok(());
            }
        }
    }
}
