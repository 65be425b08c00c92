//! Basic blocks, and the ways between them.

use std::fmt::Write;

use engine::WARP;

use super::{Text, Ty, Val};

impl Text {
    pub fn fresh_label(&mut self) -> String {
        self.fresh_name("l")
    }

    pub fn label(&mut self, label: &str) {
        writeln!(self.body, "{label}:").expect("a string takes any text");
        label.clone_into(&mut self.block);
    }

    pub fn current_label(&self) -> String {
        self.block.clone()
    }

    pub fn jump(&mut self, label: &str) {
        self.line(format_args!("br label %{label}"));
    }

    pub fn branch(&mut self, condition: &Val, yes: &str, no: &str) {
        self.weighted_branch(condition, yes, no, false);
    }

    pub fn weighted_branch(&mut self, condition: &Val, yes: &str, no: &str, is_likely: bool) {
        self.line(format_args!(
            "br {condition}, label %{yes}, label %{no}{}",
            if is_likely { ", !prof !0" } else { "" }
        ));
    }

    pub fn switch(&mut self, value: &Val, otherwise: &str, cases: impl Iterator<Item = (u32, String)>) {
        let cases: String = cases.map(|(case, label)| format!(" i32 {case}, label %{label}")).collect();
        self.line(format_args!("switch {value}, label %{otherwise} [{cases} ]"));
    }

    /// Starts a block for the rare case that `condition` is `rare`. Gives the label for the usual one.
    pub fn begin_rare(&mut self, condition: &Val, rare: bool) -> String {
        let usual_label = self.fresh_label();
        let rare_label = self.fresh_label();
        let is_usual = self.with_constant("xor", condition, rare.into());
        self.weighted_branch(&is_usual, &usual_label, &rare_label, true);
        self.label(&rare_label);
        usual_label
    }

    /// Goes on unless `condition` is `rare`. Then `leave` ends the block.
    pub fn unless(&mut self, condition: &Val, rare: bool, leave: impl FnOnce(&mut Text)) {
        let usual = self.begin_rare(condition, rare);
        leave(self);
        self.label(&usual);
    }

    /// Starts a block that two others lead to, and gives the values that they bring.
    pub fn merge(&mut self, label: &str, [(one, ours), (other, theirs)]: [(String, Vec<Val>); 2]) -> Vec<Val> {
        self.label(label);
        let phi = |(a, b): (&Val, &Val)| {
            self.value(a.ty, format_args!("phi {} [{}, %{one}], [{}, %{other}]", a.ty, a.name, b.name))
        };
        ours.iter().zip(&theirs).map(phi).collect()
    }

    /// A loop that runs at least once. Its `body` gives whether to go round again, and the state for that or for after.
    pub fn repeat<const N: usize>(
        &mut self,
        start: [Val; N],
        body: impl FnOnce(&mut Text, [Val; N]) -> (Val, [Val; N]),
    ) -> [Val; N] {
        let before = self.current_label();
        let head = self.fresh_label();
        let after = self.fresh_label();
        self.jump(&head);
        self.label(&head);
        let state: [Val; N] =
            std::array::from_fn(|position| Val { ty: start[position].ty, name: format!("%{head}.{position}") });
        let phis = self.body.len();
        let (again, next) = body(self, state.clone());
        self.branch(&again, &head, &after);
        for ((Val { ty, name }, first), later) in state.iter().zip(&start).zip(&next) {
            let phi = format!("  {name} = phi {ty} [{}, %{before}], [{}, %{}]\n", first.name, later.name, self.block);
            self.body.insert_str(phis, &phi);
        }
        self.label(&after);
        next
    }

    /// Folds `body` over the lanes of a mask that is not empty, or else over all 32, lowest first.
    pub fn for_each_lane(
        &mut self,
        lanes: Option<&Val>,
        start: Val,
        body: impl Fn(&mut Text, &Val, Val) -> Val,
    ) -> Val {
        const AT_ONCE: u64 = 4;
        let Some(lanes) = lanes else {
            let [_, end] = self.repeat([Val::constant(Ty::I64, 0), start], |text, [first, state]| {
                let state = (0..AT_ONCE).fold(state, |state, within| {
                    let lane = text.with_constant("add", &first, within);
                    body(text, &lane, state)
                });
                let next = text.with_constant("add", &first, AT_ONCE);
                (text.compare_constant("ne", &next, WARP as u64), [next, state])
            });
            return end;
        };
        let [_, end] = self.repeat([lanes.clone(), start], |text, [lanes, state]| {
            let lane = text.intrinsic("cttz", &[&lanes, &Val::constant(Ty::I1, 1)]);
            let state = body(text, &lane, state);
            let below = text.with_constant("sub", &lanes, 1);
            let rest = text.binary("and", &lanes, &below);
            (text.compare_constant("ne", &rest, 0), [rest, state])
        });
        end
    }
}
