//! What changes all the time is kept in registers, and written to the machine only for the interpreter to see.

use std::mem::offset_of;

use engine::native::{Handover, layout};

use super::{Text, Ty, Val};

const WAY_OUT: &str = "way_out";

impl Text {
    pub(super) fn load_state(&mut self) {
        self.line(format_args!("%outcome = alloca i64"));
        for (name, ty, field) in [("%executed", Ty::I64, layout::EXECUTED), ("%active", Ty::I32, layout::ACTIVE)] {
            self.line(format_args!("{name} = alloca {ty}"));
            let value = self.load(ty, "%machine", field);
            self.line(format_args!("store {value}, ptr {name}"));
        }
    }

    /// The count of instructions.
    pub fn executed(&mut self) -> Val {
        self.value(Ty::I64, format_args!("load i64, ptr %executed"))
    }

    pub fn count_instructions(&mut self, more: u32) {
        let count = self.executed();
        let raised = self.with_constant("add", &count, more.into());
        self.line(format_args!("store {raised}, ptr %executed"));
    }

    pub fn active(&mut self) -> Val {
        self.value(Ty::I32, format_args!("load i32, ptr %active"))
    }

    pub fn activate(&mut self, lanes: &Val) {
        self.line(format_args!("store {lanes}, ptr %active"));
    }

    pub fn publish(&mut self) {
        let count = self.executed();
        let active = self.active();
        self.store(&count, "%machine", layout::EXECUTED);
        self.store(&active, "%machine", layout::ACTIVE);
        self.store(&Val::named(Ty::PTR, "%warp"), "%machine", layout::HANDOVER + offset_of!(Handover, warp));
    }

    /// Returns as [`engine::native::NativeEntry`] does.
    pub fn stop(&mut self, reason: u32, segment: u32) {
        self.line(format_args!("store i64 {}, ptr %outcome", u64::from(reason) << 32 | u64::from(segment)));
        self.jump(WAY_OUT);
    }

    /// A large kernel has thousands of places to return from, so they share this.
    pub(super) fn write_way_out(&mut self) {
        self.label(WAY_OUT);
        self.publish();
        let outcome = self.value(Ty::I64, format_args!("load i64, ptr %outcome"));
        self.line(format_args!("ret {outcome}"));
    }
}
