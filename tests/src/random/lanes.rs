//! Widens a program into lanes that do the same to resources of their own, which is what gets batched.

use super::spec::*;

/// Gives each further lane a copy of every resource, launch, clear and copy. Blocks follow the first lane's flags.
pub fn widen(spec: &mut Spec, lanes: usize, next_number: &mut usize) {
    let stride = spec.resources.len();
    for index in stride..stride * lanes {
        let mut memory = spec.resources[index % stride].clone();
        memory.seed = memory.seed.map(|seed| seed + index as u32);
        spec.resources.push(memory);
    }
    let in_each_lane = |&output: &usize| (0..lanes).map(move |lane| output + lane * stride);
    spec.outputs = spec.outputs.iter().flat_map(in_each_lane).collect();
    for nodes in &mut spec.phases {
        widen_nodes(nodes, lanes, stride, next_number);
    }
}

fn widen_nodes(nodes: &mut Vec<Node>, lanes: usize, stride: usize, next_number: &mut usize) {
    for mut node in std::mem::take(nodes) {
        if let Work::Block(_, body) = &mut node.work {
            widen_nodes(body, lanes, stride, next_number);
        } else {
            for lane in 1..lanes {
                nodes.push(Node {
                    number: *next_number,
                    work: shifted(node.work.clone(), lane, stride),
                    ..node
                });
                *next_number += 1;
            }
        }
        nodes.push(node);
    }
}

fn shifted(mut work: Work, lane: usize, stride: usize) -> Work {
    let shift = |span: &mut Span| span.resource += lane * stride;
    match &mut work {
        Work::Launch(launch) => {
            launch.inputs.iter_mut().for_each(shift);
            shift(&mut launch.output);
            if let Size::Indirect(counts) = &mut launch.size {
                shift(counts);
            }
            // For the kernels that steer, `k` is an index.
            let steers = matches!(launch.kernel, Kernel::Decide | Kernel::CountDown);
            if let (Number::Constant(k), false) = (&mut launch.k, steers) {
                *k += (lane % 3) as u32;
            }
        }
        Work::Clear(target) => shift(target),
        Work::Copy(from, to) | Work::Swap(from, to) => [from, to].into_iter().for_each(shift),
        Work::Block(..) | Work::Primitive(..) => unreachable!("these are not copied"),
    }
    work
}
