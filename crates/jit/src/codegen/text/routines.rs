//! Functions and tables beside the kernel's own code.

use std::fmt::Write;

use numeric::LookupTable;

use super::{PointerName, Text, Ty, Val};

impl Text {
    /// Calls a function from one type to the same, which `body` writes when it is first needed.
    pub fn call_routine(&mut self, name: &str, operand: &Val, body: impl FnOnce(&mut Text, &Val) -> Val) -> Val {
        let function = format!("{} @{name}.{}", operand.ty, operand.ty.suffix());
        let parameter = Val::named(operand.ty, "%operand");
        let head = format!("define internal {function}({parameter}) #1 {{\n");
        if !self.declarations.iter().any(|declaration| declaration.starts_with(&head)) {
            let mut routine = Text { declarations: std::mem::take(&mut self.declarations), ..Text::default() };
            routine.label("entry");
            let result = body(&mut routine, &parameter);
            self.declarations = routine.declarations;
            self.declarations.insert(format!("{head}{}  ret {result}\n}}\n", routine.body));
        }
        self.value(operand.ty, format_args!("tail call {function}({operand})"))
    }

    /// For a routine without branches only, since this takes more stack each time that it runs.
    pub fn put_on_stack(&mut self, words: &Val) -> PointerName {
        let place = self.assign(format_args!("alloca {}, align 32", words.ty));
        // `volatile` keeps LLVM from taking lanes out of the registers instead, which is slower.
        self.line(format_args!("store volatile {words}, ptr {place}, align 4"));
        place
    }

    /// The two words of the entry that the third byte of each word at `indices` chooses. Entries come one by one,
    /// since gathers are slower than that on many CPUs.
    pub fn look_up(&mut self, table: &LookupTable, indices: &str, lanes: usize) -> [Val; 2] {
        let start = self.declare_table(table);
        let entry = |text: &mut Text, lane: usize, ty: Ty| {
            let place = text.offset(indices, 4 * lane + 2);
            let index = text.value(Ty::int(8), format_args!("load volatile i8, ptr {place}"));
            let index = text.resize(&index, 64);
            let entry = text.assign(format_args!("getelementptr i64, ptr {start}, {index}"));
            text.load(ty, &entry, 0)
        };
        if lanes == 1 {
            let both = entry(self, 0, Ty::I32.times(2));
            return [0, 1].map(|position| self.extract(&both, position));
        }
        // Two vectors of four entries come apart into two of eight words by one instruction each.
        let eights: Vec<[Val; 2]> = (0..lanes / 8)
            .map(|eight| {
                let [left, right] = [[0, 1, 4, 5], [2, 3, 6, 7]].map(|lanes| {
                    let mut entries = Val::named(Ty::I64.float().times(4), "poison");
                    for (position, lane) in lanes.into_iter().enumerate() {
                        let one = entry(self, 8 * eight + lane, Ty::I64.float());
                        entries = self.insert(&entries, &one, position);
                    }
                    self.cast("bitcast", &entries, Ty::I32.times(8))
                });
                [0, 1].map(|word| self.shuffle(&left, &right, 8, |lane| [0, 2, 8, 10, 4, 6, 12, 14][lane] + word))
            })
            .collect();
        [0, 1].map(|word| self.concatenate(&eights.iter().map(|both| both[word].clone()).collect::<Vec<_>>()))
    }

    fn declare_table(&mut self, table: &LookupTable) -> String {
        let name = format!("@table.{}", table.name);
        let words = table.entries.as_flattened();
        let mut declaration = format!("{name} = private constant [{} x i32] [", words.len());
        for (position, word) in words.iter().enumerate() {
            write!(declaration, "{}i32 {word}", if position == 0 { "" } else { "," }).expect("a string takes any text");
        }
        self.declarations.insert(declaration + "], align 64\n");
        name
    }
}
