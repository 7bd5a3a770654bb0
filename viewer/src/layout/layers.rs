//! Puts vertices in layers, and gives long edges a bend in each layer that they cross.

use crate::lists::Lists;

/// Edges that cross more layers than this get no bends.
const LONGEST_ROUTE: usize = 96;

/// An edge, turned to point down the layers.
#[derive(Clone, Copy)]
pub struct Link {
    pub upper: usize,
    pub lower: usize,
    /// The edge that it stands for points the other way.
    pub turned: bool,
    /// It has no bends, though it may cross layers.
    pub direct: bool,
}

/// A graph whose segments all join neighbouring layers. Vertices from `real` up are bends.
pub struct Layered {
    pub real: usize,
    pub links: Vec<Link>,
    pub layer_of: Vec<usize>,
    /// Each layer's vertices, in order.
    pub layers: Vec<Vec<usize>>,
    /// Each vertex's place in its layer.
    pub place: Vec<usize>,
    pub above: Lists,
    pub below: Lists,
    /// The first bend under each real vertex. All its edges share one trunk of consecutive bends,
    /// which keeps a resource with many readers to one line.
    trunk: Vec<usize>,
}

impl Layered {
    pub fn new(real: usize, edges: &[(usize, usize)]) -> Self {
        let order = Lists::new(real, edges.iter().copied()).topological_order();
        let mut links = turn(&order, edges);
        let mut layer_of = assign(&order, &links);
        choose_direct(&mut links, &layer_of);

        let mut reach = vec![0; real];
        for link in links.iter().filter(|link| !link.direct) {
            let crossed = layer_of[link.lower] - layer_of[link.upper] - 1;
            reach[link.upper] = reach[link.upper].max(crossed);
        }
        let mut segments = Vec::with_capacity(links.len());
        let mut trunk = Vec::with_capacity(real);
        for (vertex, &bends) in reach.iter().enumerate() {
            trunk.push(layer_of.len());
            let mut previous = vertex;
            for _ in 0..bends {
                segments.push((previous, layer_of.len()));
                layer_of.push(layer_of[previous] + 1);
                previous = layer_of.len() - 1;
            }
        }
        for link in links.iter().filter(|link| !link.direct) {
            let last = match layer_of[link.lower] - layer_of[link.upper] {
                1 => link.upper,
                span => trunk[link.upper] + span - 2,
            };
            segments.push((last, link.lower));
        }
        let count = layer_of.len();
        Self {
            real,
            links,
            layers: vec![Vec::new(); layer_of.iter().max().map_or(0, |last| last + 1)],
            layer_of,
            place: vec![0; count],
            above: Lists::new(count, segments.iter().map(|&(upper, lower)| (lower, upper))),
            below: Lists::new(count, segments.iter().copied()),
            trunk,
        }
    }

    pub fn is_bend(&self, vertex: usize) -> bool {
        vertex >= self.real
    }

    /// The bends that a link passes, from the top.
    pub fn bends(&self, link: Link) -> std::ops::Range<usize> {
        let crossed = self.layer_of[link.lower] - self.layer_of[link.upper] - 1;
        let first = self.trunk[link.upper];
        first..first + if link.direct { 0 } else { crossed }
    }
}

fn turn(order: &[usize], edges: &[(usize, usize)]) -> Vec<Link> {
    let mut rank = vec![0; order.len()];
    for (at, &vertex) in order.iter().enumerate() {
        rank[vertex] = at;
    }
    let link = |&(from, to): &(usize, usize)| {
        let turned = rank[from] > rank[to];
        let (upper, lower) = if turned { (to, from) } else { (from, to) };
        Link {
            upper,
            lower,
            turned,
            direct: false,
        }
    };
    edges.iter().map(link).collect()
}

/// Each vertex goes as high as it can, then sinks if that shortens more edges than it stretches.
fn assign(order: &[usize], links: &[Link]) -> Vec<usize> {
    let below = Lists::new(
        order.len(),
        links.iter().map(|link| (link.upper, link.lower)),
    );
    let mut layer_of = vec![0; order.len()];
    let mut inputs = vec![0; order.len()];
    for &vertex in order {
        for &lower in &below[vertex] {
            layer_of[lower] = layer_of[lower].max(layer_of[vertex] + 1);
            inputs[lower] += 1;
        }
    }
    for &vertex in order.iter().rev() {
        let highest = below[vertex].iter().map(|&lower| layer_of[lower]).min();
        if let Some(highest) = highest.filter(|_| below[vertex].len() > inputs[vertex]) {
            layer_of[vertex] = highest - 1;
        }
    }
    layer_of
}

/// Bends could number edges times layers. The shortest edges get them, up to a linear budget.
fn choose_direct(links: &mut [Link], layer_of: &[usize]) {
    let crossed = |link: &Link| layer_of[link.lower] - layer_of[link.upper] - 1;
    let mut cost = [0; LONGEST_ROUTE + 1];
    for crossed in links.iter().map(crossed).filter(|&n| n <= LONGEST_ROUTE) {
        cost[crossed] += crossed;
    }
    let budget = 5_000 + 2 * layer_of.len();
    let mut spent = 0;
    let too_long = cost.iter().take_while(|&&cost| {
        spent += cost;
        spent <= budget
    });
    let too_long = too_long.count();
    for link in links {
        link.direct = crossed(link) >= too_long;
    }
}
