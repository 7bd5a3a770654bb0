use rand::{Rng, SeedableRng, rngs::SmallRng, seq::SliceRandom};

use super::*;

const SIZE: Vec2 = Vec2::new(120.0, 40.0);

fn random_graph(rng: &mut SmallRng, cycles: bool) -> (Vec<Vec2>, Vec<(usize, usize)>) {
    let count = rng.random_range(2..60);
    let size = |_| Vec2::new(rng.random_range(60.0..200.0), rng.random_range(24.0..48.0));
    let sizes = (0..count).map(size).collect();
    let pairs =
        (0..count * 3 / 2).map(|_| (rng.random_range(0..count), rng.random_range(0..count)));
    let mut edges: Vec<_> = pairs
        .filter(|(a, b)| a != b)
        .map(|(a, b)| if cycles { (a, b) } else { (a.min(b), a.max(b)) })
        .collect();
    edges.sort_unstable();
    edges.dedup();
    (sizes, edges)
}

#[test]
fn vertices_never_overlap_and_edges_join_their_ends() {
    let mut rng = SmallRng::seed_from_u64(1);
    for case in 0..120 {
        let cycles = case % 3 == 0;
        let direction = [Direction::Down, Direction::Right][case % 2];
        let (sizes, edges) = random_graph(&mut rng, cycles);
        let drawn = layout(&sizes, &edges, Some(direction), Spacing::default());
        let bounds = Rect::from_min_size(Pos2::ZERO, drawn.size).expand(0.1);
        for (at, rect) in drawn.rects.iter().enumerate() {
            assert!(bounds.contains_rect(*rect), "case {case}");
            assert!(
                !drawn.rects[..at]
                    .iter()
                    .any(|other| other.intersects(*rect)),
                "case {case}"
            );
        }
        for (&(from, to), route) in edges.iter().zip(&drawn.routes) {
            let [first, bends @ .., last] = &route.points[..] else {
                panic!("no route")
            };
            assert!(drawn.rects[from].distance_to_pos(*first) < 0.1);
            assert!(drawn.rects[to].distance_to_pos(*last) < 0.1);
            assert!(
                cycles || direction.orient(*last - *first).y > 0.0,
                "case {case}"
            );
            for bend in bends {
                assert!(
                    !drawn.rects.iter().any(|rect| rect.contains(*bend)),
                    "case {case}"
                );
            }
        }
    }
}

fn ordered(count: usize, edges: &[(usize, usize)]) -> Layered {
    let mut graph = Layered::new(count, edges);
    order::reduce_crossings(&mut graph);
    graph
}

#[test]
fn the_count_of_crossings_is_that_of_trying_every_pair() {
    let mut rng = SmallRng::seed_from_u64(2);
    let mut total = 0;
    for _ in 0..40 {
        let (sizes, edges) = random_graph(&mut rng, false);
        let graph = ordered(sizes.len(), &edges);
        let ends = |v: usize| graph.below[v].iter().map(move |&w| (v, w));
        let segments: Vec<_> = (0..graph.place.len()).flat_map(ends).collect();
        let cross = |(a, b): (usize, usize), (c, d): (usize, usize)| {
            graph.layer_of[a] == graph.layer_of[c]
                && graph.place[a] < graph.place[c]
                && graph.place[b] > graph.place[d]
        };
        let with =
            |&one: &(usize, usize)| segments.iter().filter(|&&other| cross(one, other)).count();
        let expected: usize = segments.iter().map(with).sum();
        assert_eq!(order::crossings(&graph), expected);
        total += expected;
    }
    assert!(total > 0);
}

#[test]
fn shuffled_trees_have_no_crossings() {
    let mut rng = SmallRng::seed_from_u64(3);
    let mut name: Vec<usize> = (0..127).collect();
    name.shuffle(&mut rng);
    let spreading: Vec<_> = (1..127)
        .map(|child| (name[(child - 1) / 2], name[child]))
        .collect();
    let gathering: Vec<_> = spreading.iter().map(|&(a, b)| (b, a)).collect();
    assert_eq!(order::crossings(&ordered(127, &spreading)), 0);
    assert_eq!(order::crossings(&ordered(127, &gathering)), 0);
}

#[test]
fn a_short_chain_is_straight_and_a_long_one_wraps() {
    let chain = |count: usize| {
        let edges: Vec<_> = (1..count).map(|to| (to - 1, to)).collect();
        layout(
            &vec![SIZE; count],
            &edges,
            Some(Direction::Down),
            Spacing::default(),
        )
    };
    let short = chain(20);
    assert!(
        short
            .rects
            .iter()
            .all(|rect| rect.center().x == short.rects[0].center().x)
    );
    let long = chain(20_000).size;
    assert!((0.5..3.0).contains(&(long.x / long.y)), "{long:?}");
}

#[test]
fn long_edges_get_a_linear_number_of_bends() {
    // A U-Net: the nth vertex from the start feeds the nth from the end.
    let count = 10_000;
    let chain = (1..count).map(|to| (to - 1, to));
    let edges: Vec<_> = chain
        .chain((0..count / 2 - 1).map(|v| (v, count - 1 - v)))
        .collect();
    assert!(Layered::new(count, &edges).place.len() < 4 * count);
}

#[test]
fn a_wide_fan_runs_to_the_right() {
    let edges: Vec<_> = (1..40).map(|to| (0, to)).collect();
    assert_eq!(
        layout(&[SIZE; 40], &edges, None, Spacing::default()).direction,
        Direction::Right
    );
    assert!(layout(&[], &[], None, Spacing::default()).rects.is_empty());
}
