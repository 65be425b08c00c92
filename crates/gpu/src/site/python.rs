//! The line of Python that a call came from, when the program is an interpreter. Only CPython's stable ABI is used.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::NonNull;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex, OnceLock};

use libloading::os::unix::Library;
use report::Location;
use rustc_hash::FxHashMap;

use crate::sync::lock;

type PyObject = *mut c_void;

/// Where a Python program stands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Script {
    /// The innermost line that is not in an installed package.
    pub line: Option<Location>,
    /// Such a package stands between that line and the call.
    pub is_through_package: bool,
}

macro_rules! interpreter {
    ($($field:ident: $symbol:literal fn($($argument:ty),*) $(-> $result:ty)?;)*) => {
        struct Interpreter {
            $($field: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Interpreter {
            fn find() -> Option<Interpreter> {
                let process = Library::this();
                // SAFETY: each signature is that of `Python.h`, and an interpreter is never unloaded.
                unsafe { Some(Interpreter { $($field: *process.get($symbol.to_bytes_with_nul()).ok()?,)* }) }
            }
        }
    };
}

interpreter! {
    is_running: c"Py_IsInitialized" fn() -> c_int;
    this_thread: c"PyGILState_GetThisThreadState" fn() -> PyObject;
    lock: c"PyGILState_Ensure" fn() -> c_int;
    unlock: c"PyGILState_Release" fn(c_int);
    take_exception: c"PyErr_Fetch" fn(&mut PyObject, &mut PyObject, &mut PyObject);
    restore_exception: c"PyErr_Restore" fn(PyObject, PyObject, PyObject);
    innermost_frame: c"PyThreadState_GetFrame" fn(PyObject) -> PyObject;
    line: c"PyFrame_GetLineNumber" fn(PyObject) -> c_int;
    code: c"PyFrame_GetCode" fn(PyObject) -> PyObject;
    intern: c"PyUnicode_InternFromString" fn(*const c_char) -> PyObject;
    interned_attribute: c"PyObject_GetAttr" fn(PyObject, PyObject) -> PyObject;
    attribute: c"PyObject_GetAttrString" fn(PyObject, *const c_char) -> PyObject;
    is_true: c"PyObject_IsTrue" fn(PyObject) -> c_int;
    item: c"PyMapping_GetItemString" fn(PyObject, *const c_char) -> PyObject;
    clear_exception: c"PyErr_Clear" fn();
    text: c"PyUnicode_AsUTF8AndSize" fn(PyObject, *mut isize) -> *const c_char;
    release: c"Py_DecRef" fn(PyObject);
}

impl Script {
    /// Waits for the interpreter's lock, so the caller must hold none of ours.
    pub fn current() -> Option<Script> {
        static INTERPRETER: OnceLock<Option<Interpreter>> = OnceLock::new();
        let python = INTERPRETER.get_or_init(Interpreter::find).as_ref()?;
        // SAFETY: objects are touched only under the lock, on a thread that a running interpreter knows. An exception
        // that is on its way is put back, in place of any of ours.
        unsafe {
            let thread = ((python.is_running)() != 0).then(|| (python.this_thread)()).filter(|it| !it.is_null())?;
            let state = (python.lock)();
            let [mut kind, mut value, mut trace] = [std::ptr::null_mut(); 3];
            (python.take_exception)(&mut kind, &mut value, &mut trace);
            let script = python.walk(thread);
            (python.restore_exception)(kind, value, trace);
            (python.unlock)(state);
            Some(script)
        }
    }
}

/// A counted reference, which exists only under the interpreter's lock.
struct Owned<'a>(&'a Interpreter, PyObject);

impl<'a> Owned<'a> {
    fn new(python: &'a Interpreter, object: PyObject) -> Option<Owned<'a>> {
        (!object.is_null()).then(|| Owned(python, object))
    }

    fn attribute(&self, name: &CStr) -> Option<Owned<'a>> {
        // SAFETY: the object is alive, and the result is a new reference or null.
        Owned::new(self.0, unsafe { (self.0.attribute)(self.1, name.as_ptr()) })
    }

    /// The frame that called this one.
    fn caller(&self) -> Option<Owned<'a>> {
        static NAME: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        // SAFETY: the frame is alive, the name is never released, and the result is a new reference or null.
        unsafe {
            if NAME.load(Relaxed).is_null() {
                NAME.store((self.0.intern)(c"f_back".as_ptr()), Relaxed);
            }
            let name = NonNull::new(NAME.load(Relaxed))?;
            // Beyond the outermost frame is `None`.
            Owned::new(self.0, (self.0.interned_attribute)(self.1, name.as_ptr()))
                .filter(|caller| (self.0.is_true)(caller.1) == 1)
        }
    }

    /// The file of this frame, if it is the user's.
    fn users_file(&self) -> Option<String> {
        static FILES: LazyLock<Mutex<FxHashMap<usize, Option<String>>>> = LazyLock::new(Mutex::default);
        // SAFETY: the frame is alive, and the result is a new reference.
        let code = Owned::new(self.0, unsafe { (self.0.code)(self.1) })?;
        if let Some(known) = lock(&FILES).get(&code.1.addr()) {
            return known.clone();
        }
        let file = code.attribute(c"co_filename")?.text()?;
        // Code that was made at run time has a name such as `<string>`.
        let file = (!is_installed(&file) && !file.starts_with('<') && !self.is_frame_of_pytorch()).then_some(file);
        lock(&FILES).insert(code.1.addr(), file.clone());
        // It is kept alive, so that no other code gets its address.
        std::mem::forget(code);
        file
    }

    /// Whether this frame is of PyTorch or our hook for it, wherever they lie, or of code that `torch.compile` wrote.
    fn is_frame_of_pytorch(&self) -> bool {
        // SAFETY: the globals are alive, and the result is a new reference or null.
        let name = |globals: Owned<'a>| Owned::new(self.0, unsafe { (self.0.item)(globals.1, c"__name__".as_ptr()) });
        let Some(module) = self.attribute(c"f_globals").and_then(name).and_then(|name| name.text()) else {
            // SAFETY: the lock is held, and the program's own exception has been put aside.
            unsafe { (self.0.clear_exception)() };
            return false;
        };
        matches!(module.split('.').next(), Some("torch" | "warpglass_torch" | "warpglass_startup"))
    }

    fn text(&self) -> Option<String> {
        // SAFETY: the result is null, or a C string that lives as long as the object.
        unsafe {
            let text = (self.0.text)(self.1, std::ptr::null_mut());
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    }
}

impl Drop for Owned<'_> {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { (self.0.release)(self.1) }
    }
}

impl Interpreter {
    /// # Safety
    /// `thread` must be the state of the calling thread, which must hold the lock.
    unsafe fn walk(&self, thread: PyObject) -> Script {
        // SAFETY: the caller's promise.
        let mut next = Owned::new(self, unsafe { (self.innermost_frame)(thread) });
        let mut is_through_package = false;
        while let Some(frame) = next {
            if let Some(file) = frame.users_file() {
                // SAFETY: the frame is alive.
                let line = u32::try_from(unsafe { (self.line)(frame.1) }).ok();
                return Script { line: line.map(|line| Location::new(file, line, 0)), is_through_package };
            }
            is_through_package = true;
            next = frame.caller();
        }
        Script { line: None, is_through_package }
    }
}

/// Whether a file, of Python or of machine code, belongs to the interpreter or to a package.
pub(super) fn is_installed(file: &str) -> bool {
    const FOLDERS: [&str; 5] = ["/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3", "/bin/python"];
    const NAMES: [&str; 2] = ["libpython", "libffi"];
    FOLDERS.iter().any(|folder| file.contains(folder))
        || NAMES.iter().any(|name| report::text::file_name(file).starts_with(name))
}
