//! Declares a branch's registers, loads them before its stages, and stores them after.

use super::entry::{Writer, element_in, runtime_number};
use super::{Branch, Home, PARTS, Register};
use crate::analysis::{Interval, Var};

/// The nine ids, in the order of [`Var`].
const IDS: [&str; Var::IDS] = [
    "global.x", "global.y", "global.z", "group.x", "group.y", "group.z", "local.x", "local.y",
    "local.z",
];

pub(super) fn register_name(register: usize) -> String {
    format!("r{register}")
}

impl<'a> Writer<'a> {
    fn named(
        &self,
        branch: &'a Branch<'a>,
    ) -> impl Iterator<Item = (String, &'a Register<'a>)> + use<'a> {
        (self.first_register..)
            .map(register_name)
            .zip(&branch.registers)
    }

    fn homes(&self, branch: &'a Branch<'a>) -> impl Iterator<Item = (String, &'a Home)> + use<'a> {
        self.named(branch)
            .filter_map(|(name, register)| Some((name, register.home.as_ref()?)))
    }

    pub fn declare_registers(&mut self, branch: &'a Branch<'a>) {
        for (name, register) in self.named(branch) {
            let ty = self.declarations.element_name(register.element);
            self.declarations.text += &format!("var<private> {name}: {ty};\n");
            if register.home.as_ref().is_some_and(|home| home.store) {
                self.declarations.text += &format!("var<private> {name}stored: bool;\n");
            }
            if register.home.is_some() && branch.spread.is_some() {
                self.code
                    .line(format!("var {name}parts = array<{ty}, {PARTS}>();"));
            }
        }
        self.declarations
            .text
            .extend((!branch.registers.is_empty()).then_some('\n'));
    }

    /// Starts the loads of all of a thread's invocations, so that they are in flight together.
    pub fn load_ahead(&mut self, branch: &'a Branch<'a>, axis: usize) {
        self.open_part(axis);
        for (name, home) in self.homes(branch).filter(|(_, home)| home.load) {
            self.locate(&name, home);
            self.load(&name, home, &format!("{name}parts[part]"));
        }
        self.code.line("}");
    }

    pub fn load_registers(&mut self, branch: &'a Branch<'a>) {
        for (name, home) in self.homes(branch) {
            self.locate(&name, home);
            if branch.spread.is_some() {
                self.code.line(format!("{name} = {name}parts[part];"));
                if home.store {
                    self.code.line(format!("{name}stored = false;"));
                }
            } else if home.load {
                self.load(&name, home, &name);
            }
        }
    }

    pub fn store_registers(&mut self, branch: &'a Branch<'a>) {
        for (name, home) in self.homes(branch).filter(|(_, home)| home.store) {
            let element = element_in(self.program, home.window, &format!("{name}at"));
            self.code.line(format!(
                "if {name}stored && {name}at < {}u {{ {element} = {name}; }}",
                home.window.len
            ));
        }
    }

    /// Works out which element an invocation owns.
    fn locate(
        &mut self,
        name: &str,
        Home {
            footprint, stride, ..
        }: &Home,
    ) {
        let stride = i128::from(*stride);
        let terms = IDS.iter().zip(footprint.factors).filter(|term| term.1 != 0);
        let terms = terms.map(|(id, factor)| match factor / stride {
            1 => (*id).to_owned(),
            factor => format!("{id} * {}u", factor as u32),
        });
        let mut terms: Vec<_> = terms.collect();
        let first = footprint.own_bytes().low.div_euclid(stride) as u32;
        if first != 0 || terms.is_empty() {
            terms.push(runtime_number(&mut self.declarations, first));
        }
        self.code
            .line(format!("let {name}at = {};", terms.join(" + ")));
    }

    /// Loads that element into `target`, in the invocations that can touch it.
    fn load(
        &mut self,
        name: &str,
        Home {
            footprint, window, ..
        }: &Home,
        target: &str,
    ) {
        let ids = (0..3).flat_map(|axis| match footprint.pins(Var::global(axis)) {
            true => vec![Var::global(axis)],
            false => vec![Var::workgroup(axis), Var::local(axis)],
        });
        let mut tests = vec![format!("{name}at < {}u", window.len)];
        tests.extend(ids.map(|id| within(IDS[id.index()], footprint.ids[id.index()])));
        let element = element_in(self.program, *window, &format!("{name}at"));
        // `&&` would be a branch for each test.
        self.code.line(format!(
            "if ({}) {{ {target} = {element}; }}",
            tests.join(") & (")
        ));
    }
}

fn within(id: &str, range: Interval) -> String {
    match range {
        Interval { low, high } if low == high => format!("{id} == {low}u"),
        Interval { low: 0, high } => format!("{id} <= {high}u"),
        Interval { low, high } => format!("({id} >= {low}u) & ({id} <= {high}u)"),
    }
}
