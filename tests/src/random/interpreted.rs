//! Random programs on the interpreter.

use kernelgraph_wgpu::{FindingKind, Result};

use super::{EVERYTHING, build::Built, generate::generate, model::Model, seeds, spec::Call};

/// Checks that a check's outputs equal the model's, and that it finds no race where the model needs there to be none.
pub fn check_random_interpretations() -> Result<()> {
    for seed in 0..seeds(60) {
        let spec = generate(
            seed,
            [EVERYTHING, super::SWAPPED, super::PRIMITIVES][seed as usize % 3],
        );
        let (built, mut model) = (Built::new(&spec)?, Model::new(&spec));
        let report = built.graph.checker().runs(2).check(built.outputs(&spec))?;
        model.call(&Call::Run(0));
        for (&output, expected) in spec.outputs.iter().zip(model.call(&Call::Run(0))) {
            let found: Vec<u32> =
                bytemuck::pod_collect_to_vec(&report.read(built.resource(output))?);
            assert_eq!(found, expected, "seed {seed}: {spec:?}");
        }
        let is_racy = report
            .findings
            .iter()
            .any(|it| it.kind == FindingKind::Race);
        assert!(report.complete && !is_racy, "seed {seed}: {report}");
    }
    Ok(())
}
