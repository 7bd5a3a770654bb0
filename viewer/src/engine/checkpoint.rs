//! A simulation's state between two frames. It is on the host, so it outlasts programs, devices and edits.

use std::collections::BTreeSet;

use kernelgraph_wgpu::{Executable, Result, SavedState};

use super::document::Document;
use super::target::Target;

#[derive(Default)]
pub struct Checkpoint {
    /// None if no run leaves anything for the next.
    state: Option<SavedState>,
    /// The frames that led to it.
    pub frame: u64,
    /// The resources that those frames wrote. Data and set-up phases can make all the others again.
    pub evolved: BTreeSet<String>,
}

impl Checkpoint {
    /// Runs the set-up phases, and leaves their state in a program that has not run. What had evolved in an `earlier`
    /// version of the graph goes on. It also gives the names of the resources that could not.
    pub async fn start(
        program: &mut Executable,
        document: &Document,
        setup_phases: &[String],
        target: &Target,
        earlier: Option<&Self>,
    ) -> Result<(Self, Vec<String>)> {
        let (graph, mut fresh) = (document.graph(), Self::default());
        if !document.has_state() {
            fresh.frame = earlier.map_or(0, |it| it.frame);
            return Ok((
                fresh,
                Vec::from_iter(earlier.iter().flat_map(|it| it.evolved.clone())),
            ));
        }
        for phase in setup_phases {
            let outputs = graph.persistent_writes(phase)?;
            let mut setup = target.compile(graph, Some(phase), outputs, None).await?;
            fresh.restore(&mut setup)?;
            document.set_values(&mut setup)?;
            setup.run()?.await?;
            fresh.state = Some(setup.save_state().await?);
        }
        fresh.restore(program)?;
        fresh.state = Some(program.save_state().await?);
        let Some((earlier, mut state)) = earlier.and_then(|it| Some((it, it.state.clone()?)))
        else {
            return Ok((fresh, Vec::new()));
        };
        state.retain(|name| earlier.evolved.contains(name));
        let refused = program.carry_state(&state)?;
        let mut evolved = &earlier.evolved & &document.persistent_names();
        for resource in refused {
            evolved.remove(graph.resource_name(resource)?);
        }
        let lost = Vec::from_iter(&earlier.evolved - &evolved);
        if evolved.is_empty() && !lost.is_empty() {
            return fresh.restore(program).map(|()| (fresh, lost));
        }
        let state = Some(program.save_state().await?);
        Ok((
            Self {
                state,
                frame: earlier.frame,
                evolved,
            },
            lost,
        ))
    }

    pub fn restore(&self, program: &mut Executable) -> Result<()> {
        self.state
            .iter()
            .try_for_each(|state| program.restore_state(state))
    }

    /// Moves on to the state of a program that has run some `frames` since, which write these resources.
    pub async fn advance(
        &mut self,
        program: &Executable,
        frames: u64,
        writes: &[String],
    ) -> Result<()> {
        if self.state.is_some() {
            self.state = Some(program.save_state().await?);
        }
        self.frame += frames;
        self.evolved.extend(writes.iter().cloned());
        Ok(())
    }
}
