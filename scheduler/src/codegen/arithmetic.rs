//! Functions that give WGSL's results where GLSL defines none, as naga's GLSL leaves that to the driver.

use naga::{BinaryOperator, Module, Scalar, ScalarKind, TypeInner};

use super::declarations::Declarations;

impl Declarations {
    /// The function for `/` or `%` on integers of type `ty`. `None` for any other operation.
    pub fn division(
        &mut self,
        module: &Module,
        op: BinaryOperator,
        ty: &TypeInner,
    ) -> Option<String> {
        // GLSL's `%` is undefined for negative numbers.
        let (hint, result) = match op {
            BinaryOperator::Divide => ("quotient", "x / by"),
            BinaryOperator::Modulo => ("remainder", "x - x / by * by"),
            _ => return None,
        };
        let t = self.inner_name(module, ty);
        let overflows = match ty.scalar_kind()? {
            ScalarKind::Uint => String::new(),
            ScalarKind::Sint => format!(" | ((x == {t}({})) & (y == {t}(-1)))", i32::MIN),
            _ => return None,
        };
        let rest = format!(
            "(x: {t}, y: {t}) -> {t} {{ let by = select(y, {t}(1), (y == {t}()){overflows}); return {result}; }}\n"
        );
        Some(self.intern("fn", Some(hint), rest))
    }

    /// The function that turns floats into the nearest integers in range. `None` for other types.
    pub fn conversion(
        &mut self,
        module: &Module,
        from: &TypeInner,
        to: &TypeInner,
    ) -> Option<String> {
        let (least, most) = match (from.scalar()?, to.scalar()?) {
            (Scalar::F32, Scalar::I32) => (i64::from(i32::MIN), i64::from(i32::MAX - 127)),
            (Scalar::F32, Scalar::U32) => (0, i64::from(u32::MAX - 255)),
            _ => return None,
        };
        let [from, to] = [from, to].map(|ty| self.inner_name(module, ty));
        let rest = format!(
            "(x: {from}) -> {to} {{ return {to}(clamp(x, {from}({least}), {from}({most}))); }}\n"
        );
        Some(self.intern("fn", Some("convert"), rest))
    }
}
