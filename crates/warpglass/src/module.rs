//! Loaded device code, and the names in it.

use bytemuck::Pod;
use embed::LoadedModule;
use embed::requests::{Describe, FindVariable, Load};
use report::{demangle, kernel_name};

use crate::signature::{bare_name, parameter_list};
use crate::source::{CompiledPtx, INSTANCE};
use crate::{Buffer, Device, Error, Kernel, Result, Signature, Source};

/// Kernels and variables on a device. They stay there for as long as the device lives.
#[derive(Debug)]
pub struct Module<'d> {
    device: &'d Device,
    loaded: LoadedModule,
    source: String,
    instances: Vec<(String, String)>,
}

/// Tells of what the user must know, such as a download.
struct LibraryNotices;

impl toolkit::Progress for LibraryNotices {
    fn notice(&self, text: &str) {
        eprintln!("note: {text}");
    }
}

impl Device {
    /// Loads PTX text. This needs no CUDA toolkit.
    pub fn load_ptx(&self, ptx: &str) -> Result<Module<'_>> {
        self.load(CompiledPtx { ptx: ptx.to_owned(), ..CompiledPtx::default() })
    }

    /// Compiles CUDA source with nvcc, and loads it. Compilations are cached, and nvcc is fetched if there is none.
    pub fn compile(&self, source: &Source) -> Result<Module<'_>> {
        self.load(source.compile(self.mode, &self.model, &LibraryNotices)?)
    }

    pub(crate) fn load(&self, code: CompiledPtx) -> Result<Module<'_>> {
        let CompiledPtx { ptx, build_options, source, instances, .. } = code;
        let loaded = self.ask(Load { ptx, build_options }).map_err(|error| match error {
            Error::Refused(stop) => {
                let advice = [stop.help].into_iter().filter(|help| !help.is_empty()).collect();
                Error::Compile { output: stop.message + "\n", advice }
            }
            other => other,
        })?;
        Ok(Module { device: self, loaded, source, instances })
    }
}

impl<'d> Module<'d> {
    /// The kernel of this name. Namespaces and template arguments may be left out if that leaves only one. An overload
    /// is named with its parameters' types, as in `scale(float*, int)`, and any kernel by its symbol in the PTX.
    pub fn kernel(&self, name: &str) -> Result<Kernel<'d>> {
        let wanted = compact(name);
        let instance = self.instances.iter().find(|(spelling, _)| compact(spelling) == wanted);
        let symbols = &self.loaded.kernels;
        let spellings: [&dyn Fn(&str) -> String; 6] = [
            &|symbol| symbol.to_owned(),
            &kernel_name,
            &with_types,
            &|symbol| without_namespaces(&kernel_name(symbol)).to_owned(),
            &|symbol| kernel_name(symbol).split('<').next().unwrap_or_default().to_owned(),
            &|symbol| bare_name(&kernel_name(symbol)).to_owned(),
        ];
        let wanted = instance.map_or(&wanted, |(_, symbol)| symbol);
        let list = |symbols: &[&String]| symbols.iter().map(|it| format!("`{}`", with_types(it))).collect::<Vec<_>>();
        match matching(symbols, wanted, &spellings)[..] {
            [symbol] => self.describe(symbol),
            [] if symbols.is_empty() => {
                Err(Error::refused(format!("there is no kernel `{name}`, nor any other"), TEMPLATES))
            }
            [] => {
                let all = list(&symbols.iter().collect::<Vec<_>>()).join(", ");
                let is_template = self.source.contains("template") && self.source.contains(name);
                let help =
                    if is_template { format!("there are {all}; {TEMPLATES}") } else { format!("there are {all}") };
                Err(Error::refused(format!("there is no kernel `{name}`"), help))
            }
            ref several => Err(Error::refused(
                format!("`{name}` names {} kernels", several.len()),
                format!("choose one of {}", list(several).join(", ")),
            )),
        }
    }

    /// All its kernels, in the order of the PTX.
    pub fn kernels(&self) -> Result<Vec<Kernel<'d>>> {
        self.loaded.kernels.iter().map(|symbol| self.describe(symbol)).collect()
    }

    fn describe(&self, symbol: &str) -> Result<Kernel<'d>> {
        let module = self.loaded.module;
        let parameters = self.device.ask(Describe { module, symbol: symbol.to_owned() })?;
        Ok(Kernel::new(self.device, module, symbol, Signature::new(symbol, &parameters, &self.source)))
    }

    /// A `__device__`, `__constant__` or `__managed__` variable, as a buffer of its elements.
    ///
    /// ```
    /// let gpu = warpglass::Device::new()?;
    /// let module = gpu.load_ptx(".version 8.0\n.target sm_75\n.address_size 64\n.const .u32 primes[3] = {2, 3, 5};")?;
    /// assert_eq!(module.variable::<u32>("primes")?.to_vec()?, [2, 3, 5]);
    /// # Ok::<(), warpglass::Error>(())
    /// ```
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Buffer<'d, T>> {
        let request = FindVariable { module: self.loaded.module, symbol: self.variable_symbol(name)? };
        Buffer::new(self.device, self.device.ask(request)?, false)
    }

    pub(crate) fn variable_symbol(&self, name: &str) -> Result<String> {
        let spellings: [&dyn Fn(&str) -> String; 3] =
            [&|symbol| symbol.to_owned(), &demangle, &|symbol| bare_name(&demangle(symbol)).to_owned()];
        let [symbol] = matching(&self.loaded.variables, &compact(name), &spellings)[..] else {
            let is_users = |symbol: &&String| !symbol.starts_with(['$']) && !symbol.starts_with(INSTANCE);
            let all: Vec<_> = self.loaded.variables.iter().filter(is_users).map(|it| demangle(it)).collect();
            let help = if all.is_empty() { String::new() } else { format!("there are `{}`", all.join("`, `")) };
            return Err(Error::refused(format!("there is no one variable `{name}`"), help));
        };
        Ok(symbol.clone())
    }
}

/// `scale(float*, int)`, as far as the symbol tells.
fn with_types(symbol: &str) -> String {
    let types = parameter_list(&demangle(symbol)).map(|types| format!("({types})"));
    kernel_name(symbol) + &types.unwrap_or_default()
}

fn without_namespaces(name: &str) -> &str {
    &name[name.find('<').unwrap_or(name.len()) - bare_name(name).len()..]
}

const TEMPLATES: &str = "a template needs its arguments, as in `reduce<float, 256>`, and must be instantiated";

/// The symbols that the first spelling to match any matches.
fn matching<'a>(symbols: &'a [String], wanted: &str, spellings: &[&dyn Fn(&str) -> String]) -> Vec<&'a String> {
    let by = |spell: &&dyn Fn(&str) -> String| symbols.iter().filter(|it| compact(&spell(it)) == wanted).collect();
    spellings.iter().map(by).find(|found: &Vec<_>| !found.is_empty()).unwrap_or_default()
}

/// Without white space, and without the casts that demangling puts before numbers, as in `tile<(unsigned int)16>`.
fn compact(name: &str) -> String {
    let name: String = name.split_whitespace().collect();
    let is_number = |text: &str| text.starts_with(|c: char| c.is_ascii_digit() || c == '-');
    let mut pieces = name.split('(');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |kept, piece| match piece.split_once(')') {
        Some((_, rest)) if is_number(rest) => kept + rest,
        _ => kept + "(" + piece,
    })
}
