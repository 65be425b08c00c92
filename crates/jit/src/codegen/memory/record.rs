//! The records of the accesses that traced machine code makes itself.

use std::mem::offset_of;

use engine::AccessKind;
use engine::native::NativeHost;
use ir::MemoryAccess;

use super::AccessFamily;
use super::locate_rows::Regular;
use crate::codegen::Translator;
use crate::codegen::dispatch::FAULT;
use crate::codegen::text::{Ty, Val};

impl Translator<'_> {
    /// Must come after the family's test, and before the access. Without `rows`, each lane's address is written.
    pub(super) fn record_access(&mut self, family: AccessFamily, access: MemoryAccess, rows: Option<&Regular>) {
        let Some(point) = self.point() else { return };
        let varying = family.index.map_or(family.address, |(index, _)| index);
        let keys = rows.map_or_else(|| vec![self.read_lanes(varying)], |rows| rows.keys.clone());
        let heads: Vec<Val> = keys.iter().map(|key| self.final_address(family, access, key)).collect();
        let spacing = rows.map_or(0, |rows| rows.spacing as i64 * if rows.is_reversed { -1 } else { 1 });
        let record = self.record(point, &heads, spacing);
        if family.kind == AccessKind::Store && family.space.window().is_none() {
            let keep = self.text.load(Ty::PTR, "%host", offset_of!(NativeHost, keep)).name;
            let outcome = self.text.value(Ty::I32, format_args!("call i32 {keep}(ptr %machine, ptr {record})"));
            let has_failed = self.text.compare_constant("ne", &outcome, 0);
            self.text.unless(&has_failed, true, |text| text.jump(FAULT));
        }
    }

    /// For one value of the operand that varies, or for a vector of them.
    fn final_address(&mut self, family: AccessFamily, access: MemoryAccess, key: &Val) -> Val {
        let mut address = key.clone();
        if let Some((_, stride)) = family.index {
            let base = self.read(family.address);
            let base =
                base.as_uniform().filter(|_| key.ty.lanes == 1).cloned().unwrap_or_else(|| base.lanes(self.text));
            address = self.text.index(&base, key, stride);
        }
        address = self.text.resize(&address, family.address_bits());
        address = self.text.with_constant("add", &address, access.offset as u64);
        self.text.resize(&address, 64)
    }
}
