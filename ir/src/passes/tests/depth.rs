//! The passes and analyses recurse on blocks, and must fit the stack that a browser or a Windows thread has.

use super::{kernel, recipes::*};
use crate::{
    Kernel,
    analysis::{Facts, KernelProperties, U32Range, analyze, divergent_barriers},
    passes::{bake, simplify},
    recipe::{Placement, StageInput::Slot},
    visit::depth,
};

/// Each nests two blocks around `INNER`.
const LEVELS: [&str; 4] = [
    "if x[i] > 0u { if x[i] > 1u { INNER } }",
    "if x[i] > 0u { return; } if x[i] == 0u { INNER } y[i] = 1u;",
    "switch x[i] { case 0u: { if i > 0u { break; } INNER } default: {} }",
    "for (var k = 0u; k < 2u; k++) { if x[k] > i { continue; } INNER }",
];

fn nest(level: &str, levels: usize) -> Kernel {
    let functions = (0..levels).map(|at| {
        let body = level.replace("INNER", &format!("f{}(i);", at + 1));
        format!("fn f{at}(i: u32) {{ {body} }}")
    });
    let declarations = format!(
        "{} fn f{levels}(i: u32) {{ y[i] = x[0]; storageBarrier(); }}
         @ var<storage> x: array<u32>; @ var<storage, read_write> y: array<u32>;",
        String::from_iter(functions)
    );
    kernel(&declarations, "4", "f0(i);")
}

fn on_small_stack(work: impl FnOnce() + Send + 'static) {
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(work);
    thread.unwrap().join().unwrap();
}

fn launch() -> Facts {
    Facts {
        workgroups: [U32Range::exactly(1); 3],
        bindings: smallvec::smallvec![],
    }
}

#[test]
fn the_deepest_kernels_fit_a_small_stack() {
    for level in LEVELS {
        let kernel = nest(level, 127);
        assert!(depth(&kernel.body) >= 254, "{level}");
        on_small_stack(move || {
            assert!(analyze(&kernel, &launch()).is_none());
            assert_eq!(KernelProperties::of(&kernel).barrier_inputs, [0]);
            assert_eq!(divergent_barriers(&kernel).len(), 1);
            assert!(depth(&simplify(&kernel).body) >= 127);
            assert!(bake(&kernel, &[vec![Some(1)], Vec::new()]).is_some());
            let stages = [stage(0, Placement::Threads, [1; 3], &[Slot(0), Slot(1)])];
            let sequence = sequence(stages);
            let recipe = one_lane([4, 1, 1], &[read_only(0, 0), writable(0, 1)], sequence);
            assert!(depth(&recipe.build(&[&kernel]).body) >= 127);
        });
    }
}

#[test]
fn the_deepest_kernels_that_are_analysed_fit_a_small_stack() {
    for level in LEVELS {
        let kernel = nest(level, 63);
        on_small_stack(move || assert!(analyze(&kernel, &launch()).unwrap().usage(1).is_some()));
    }
}
