//! NVTX's three kinds of string: narrow, wide and registered.

use std::collections::HashMap;
use std::ffi::c_char;
use std::sync::{Arc, LazyLock, Mutex};

use gpu::sync::lock;

use crate::abi::In;

/// Longer names are cut, since a report repeats them.
const MOST_CHARACTERS: usize = 1000;

/// `nvtxMessageType_t`.
const NARROW: u32 = 1;
const WIDE: u32 = 2;
const REGISTERED: u32 = 3;

pub type Narrow = In<c_char>;
pub type Wide = In<u32>;

/// A registered string, or a domain, which is no more than its name. Zero stands for the empty one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct StringHandle(usize);

#[derive(Default)]
struct StringRegistry {
    texts: Vec<Arc<str>>,
    handles: HashMap<Arc<str>, StringHandle>,
}

static REGISTRY: LazyLock<Mutex<StringRegistry>> = LazyLock::new(Mutex::default);

impl StringHandle {
    pub const NONE: StringHandle = StringHandle(0);

    /// Equal texts have one handle, so two objects that name the same domain share it.
    pub fn of(text: Arc<str>) -> StringHandle {
        let StringRegistry { texts, handles } = &mut *lock(&REGISTRY);
        *handles.entry(text).or_insert_with_key(|text| {
            texts.push(text.clone());
            StringHandle(texts.len())
        })
    }

    pub fn text(self) -> Arc<str> {
        lock(&REGISTRY).texts.get(self.0.wrapping_sub(1)).cloned().unwrap_or_default()
    }
}

pub fn narrow(text: Narrow) -> Arc<str> {
    text.text().unwrap_or_default().chars().take(MOST_CHARACTERS).collect::<String>().into()
}

pub fn wide(text: Wide) -> Arc<str> {
    let units = (0..MOST_CHARACTERS).map_while(|index| text.get_at(index).ok().filter(|unit| *unit != 0));
    units.map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER)).collect::<String>().into()
}

/// `nvtxMessageValue_t`, whose kind another field gives.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct NvtxMessage(Narrow);

impl NvtxMessage {
    pub fn text(self, kind: u32) -> Arc<str> {
        match kind {
            NARROW => narrow(self.0),
            WIDE => wide(self.0.cast()),
            REGISTERED => StringHandle(self.0.address() as usize).text(),
            _ => Arc::default(),
        }
    }
}
