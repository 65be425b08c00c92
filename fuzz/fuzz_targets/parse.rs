//! Any text gives a module or an error, and every part of a module can be parsed.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(module) = ptx::Module::parse(text.to_owned()) {
        module.functions.iter().for_each(|function| drop(module.body(function)));
        module.debug_info();
    }
});
