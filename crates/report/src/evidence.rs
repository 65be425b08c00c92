//! What a finding is about, as data: who did what, and where in which object.

use serde::{Deserialize, Serialize};

/// The facts of a finding's first occurrence. What is not known, or does not apply, is left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// What the guilty party did.
    pub operation: Action,
    /// The function of CUDA or of a library that was asked to do it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// The guilty one first. None for the host's doings, and for a kernel's as a whole.
    #[serde(default)]
    pub threads: Vec<Witness>,
    /// As the program sees it. That of the host's own memory changes from run to run, so it is left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<u64>,
    /// The size of the access.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<Object>,
    /// What made a value that is not finite. The address and the object are then where it was stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arithmetic: Option<Arithmetic>,
}

/// One operation on floats. Its numbers are text, since JSON has none for `inf`, `-inf` and `NaN`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Arithmetic {
    /// `add`, `sub`, `mul`, `fma`, `div`, `rcp`, `convert`, `mma`, or a function such as `log`.
    pub operation: String,
    /// The type of the result, such as `half`.
    pub format: String,
    /// None for a matrix product.
    pub operands: Vec<String>,
    pub result: String,
}

impl Arithmetic {
    pub fn new(operation: &str, format: &str, operands: Vec<String>, result: &str) -> Arithmetic {
        Arithmetic { operation: operation.into(), format: format.into(), operands, result: result.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Action {
    Read,
    Write,
    Atomic,
    Copy,
    Fill,
    Allocate,
    Free,
    Launch,
    /// A barrier, a warp primitive or a wait.
    Synchronise,
    /// Any other call of the host's.
    Call,
    /// Any other instruction of a kernel.
    Execute,
}

impl Action {
    pub fn of_access(is_write: bool) -> Action {
        if is_write { Action::Write } else { Action::Read }
    }
}

/// A thread, by `blockIdx` and `threadIdx`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witness {
    pub block: [u32; 3],
    /// None if only the block is remembered.
    pub thread: Option<[u32; 3]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Object {
    pub kind: ObjectKind,
    /// The variable, or the parameter that points into it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// Of the access, in bytes from the object's start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<i64>,
    /// What lies there, as the source would write it: `tile[3][17]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub element: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ObjectKind {
    Global,
    Constant,
    Managed,
    /// Pinned or registered.
    Pinned,
    Shared,
    Local,
    Register,
    Array,
    /// A piece of the program's own pool.
    Region,
    HostHeap,
    HostStack,
    HostStatic,
    /// Pageable memory of which no more is known.
    HostMemory,
    /// A stream, an event, a module or the like.
    Handle,
}

/// An address, and the object that it lies in or near.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddressEvidence {
    pub address: Option<u64>,
    pub object: Option<Object>,
}

impl Object {
    pub fn new(kind: ObjectKind, name: Option<String>) -> Object {
        Object { kind, name, size: None, offset: None, element: None }
    }
}

impl AddressEvidence {
    /// An address that is near no object.
    pub fn stray(address: u64) -> AddressEvidence {
        AddressEvidence { address: Some(address), object: None }
    }

    /// `offset` bytes from the start of an object of `size` bytes.
    pub fn inside(kind: ObjectKind, size: u64, offset: i64, address: u64) -> AddressEvidence {
        AddressEvidence { address: Some(address), ..AddressEvidence::in_host(kind, size, offset) }
    }

    /// The same in the host's own memory.
    pub fn in_host(kind: ObjectKind, size: u64, offset: i64) -> AddressEvidence {
        AddressEvidence {
            address: None,
            object: Some(Object { size: Some(size), offset: Some(offset), ..Object::new(kind, None) }),
        }
    }

    /// An object that has no address, or none that is known.
    pub fn handle(kind: ObjectKind, name: impl Into<String>) -> AddressEvidence {
        AddressEvidence { address: None, object: Some(Object::new(kind, Some(name.into()))) }
    }

    pub fn named(mut self, name: Option<String>) -> AddressEvidence {
        if let Some(object) = &mut self.object {
            object.name = name;
        }
        self
    }

    pub fn element(mut self, element: Option<String>) -> AddressEvidence {
        if let Some(object) = &mut self.object {
            object.element = element;
        }
        self
    }
}

impl Evidence {
    pub fn of(operation: Action) -> Evidence {
        Evidence {
            operation,
            call: None,
            kernel: None,
            threads: Vec::new(),
            address: None,
            bytes: None,
            object: None,
            arithmetic: None,
        }
    }

    pub fn element(&self) -> Option<&str> {
        self.object.as_ref()?.element.as_deref()
    }

    pub fn call(self, call: impl Into<String>) -> Evidence {
        Evidence { call: Some(call.into()), ..self }
    }

    pub fn in_kernel(self, kernel: impl Into<String>) -> Evidence {
        Evidence { kernel: Some(kernel.into()), ..self }
    }

    /// Adds a thread, or none when given `None`.
    pub fn by(mut self, thread: impl Into<Option<Witness>>) -> Evidence {
        self.threads.extend(thread.into());
        self
    }

    pub fn computing(self, arithmetic: Arithmetic) -> Evidence {
        Evidence { arithmetic: Some(arithmetic), ..self }
    }

    pub fn bytes(self, bytes: u64) -> Evidence {
        Evidence { bytes: Some(bytes), ..self }
    }

    pub fn on(self, spot: impl Into<Option<AddressEvidence>>) -> Evidence {
        let AddressEvidence { address, object } = spot.into().unwrap_or_default();
        Evidence { address, object, ..self }
    }
}
