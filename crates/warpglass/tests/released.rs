//! A program against version 0.1.0 of the Rust library, which uses all that that offered. It is frozen: only add to it.

use std::time::Duration;

use warpglass::data::{Access, Branch, Counts, Finding, Hint, Launch, Location, Operation, Side, Space, Stop};
use warpglass::data::{Transfer, TransferKind};
use warpglass::{Argument, Buffer, Device, Dim, Engine, Error, Kernel, Kind, Memory, Mode, Module, Number, Options};
use warpglass::{Parameter, Report, Result, Severity, Signature, Source, Status, Takes, Type, Value};

const KERNELS: &str = "__device__ int calls;
template <class T> __global__ void gather(const T* in, T* out, int stride) {
    if (threadIdx.x < LIMIT) out[threadIdx.x] = in[threadIdx.x * stride];
    atomicAdd(&calls, 1);
}";

fn gather(gpu: &Device, threads: u32) -> Result<()> {
    let source = Source::text(KERNELS).define("LIMIT=250").include(".").flag("-w").instantiate("gather<float>");
    let module: Module = gpu.compile(&source)?;
    let kernel: Kernel = module.kernel("gather<float>")?.shared_bytes(0).cooperative();
    assert_eq!(module.kernels()?[0].symbol(), kernel.symbol());
    kernel.expect_arguments(3)?;
    let Signature { name, parameters } = kernel.signature();
    let Parameter { takes, size, declared, .. } = &parameters[0];
    assert_eq!(
        (&**name, *takes, *size, &**declared),
        ("gather<float>", Takes::Pointer(Some(Type::F32)), 8, "float const*")
    );
    assert!(parameters[0].is_read_only());

    let input: Buffer<f32> = gpu.zeros(200 * 8)?;
    let output = gpu.upload(&[0u32; 256])?;
    let stride = Value::literal(Number::Integer(8));
    kernel.launch(Dim::from(1), [threads, 1], &[&input.at(0), &output.value().pointing_to(Type::F32), &stride])?;
    assert_eq!(module.variable::<u32>("calls")?.to_vec()?, [threads]);
    Ok(())
}

#[test]
fn checking_and_profiling() -> Result<()> {
    warpglass::check(|gpu| gather(gpu, 200))?.assert_clean();
    let report: Report = warpglass::check(|gpu| gather(gpu, 201))?;
    let Finding { kind, severity, locations, .. } = &report.findings[0];
    let Location { line, .. } = locations[0];
    assert_eq!((report.status, *kind, *severity, line), (Status::Findings, Kind::OutOfBounds, Severity::Error, 3));

    let report = warpglass::profile(|gpu| gather(gpu, 192))?;
    let Launch { accesses, branches, .. } = &report.launches[0];
    let is_load = |access: &&Access| (access.space, access.op) == (Space::Global, Operation::Load);
    let Counts { sectors, ideal_sectors, .. } = accesses.iter().find(is_load).unwrap().counts;
    assert_eq!((sectors, ideal_sectors), (192, 24));
    assert!(branches.iter().all(|Branch { divergent, .. }| *divergent == 0));
    assert!(report.has(Kind::Uncoalesced) && report.hints.iter().all(|Hint { message, .. }| !message.is_empty()));
    assert!(
        report.transfers.iter().any(|Transfer { kind, to, .. }| (*kind, *to) == (TransferKind::Copy, Side::Device))
    );
    Ok(())
}

#[test]
fn options_memory_and_errors() -> Result<()> {
    let options = Options::new().gpu("t4").threads(1).engine(Engine::Interpreter).timeout(Duration::from_secs(600));
    let options = options.max_instructions(1 << 30).max_memory(1 << 20).no_allow();
    let options = options.allow(Kind::OutOfBounds).deny(Kind::Uncoalesced);
    assert_eq!(options.check(|gpu| gather(gpu, 201))?.suppressed, 1);
    assert_eq!(options.profile(|gpu| gather(gpu, 192))?.exit_code, 1);

    let gpu = options.open(Mode::Run)?;
    for memory in [Memory::Device, Memory::Managed, Memory::Pinned] {
        let buffer = gpu.unset_in::<u8>(memory, 2)?;
        buffer.write(&[1, 2])?;
        assert!(buffer.len() == 2 && !buffer.is_empty() && buffer.address() != 0 && buffer.to_vec()? == [1, 2]);
    }
    assert_eq!(gpu.pitched::<u8>(3, 2)?.pitch(), 512);
    assert!(matches!(gpu.unset::<u8>(2 << 20), Err(Error::Refused(stop)) if matches!(*stop, Stop { .. })));
    assert!(matches!(gpu.load_ptx("nonsense"), Err(Error::Compile { .. })));
    assert!(matches!(Device::new()?.compile(&Source::file("absent.cu")), Err(Error::Refused(_))));
    assert_eq!(gpu.printed(), "");
    assert_eq!(gpu.finish()?.launch_count, 0);
    Ok(())
}

#[test]
fn numbers() {
    let half = Type::named("half").unwrap();
    assert_eq!((half.size(), half.fraction_bits(), half.is_float(), Type::all().count()), (2, Some(10), true, 13));
    let rounded = half.decode(&half.encode(Number::Float(2049.0)).unwrap());
    assert_eq!((rounded.to_f64(), rounded.to_integer()), (2048.0, Some(2048)));
    let member = Value::scalar(half, rounded).unwrap();
    assert!(format!("{:?}", Value::fields(&[&member, &Value::null()])).contains("Null"));
}
