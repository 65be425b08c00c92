//! cuBLASLt: its descriptors, its heuristics, which know one algorithm, and its product.

use blas::ScalarArgument;
use blas::lt::descriptor::{DescriptorAttribute, LtDescriptor, Schema, algorithm, layout, operation, preference};
use blas::lt::{MatmulArguments, PointerMode, Problem};
use blas::status::{self, invalid};
use gpu::{Call, Result, StreamId, require};

use super::context::{parameter, target};
use super::{CUBLAS, handle};
use crate::abi::{Address, In, Out};
use crate::entry::calls;

/// A descriptor that the program holds.
type Opaque = In<u8>;

/// Room for the largest of the header's structs, which a program may copy whole.
type LtStorage = [u64; 32];

/// `cublasLtMatmulHeuristicResult_t`
#[derive(Clone, Copy)]
#[repr(C)]
struct HeuristicResult {
    algorithm: [u8; 64],
    workspace_bytes: usize,
    status: i32,
    waves: f32,
    reserved: [i32; 4],
}

impl HeuristicResult {
    fn ours() -> HeuristicResult {
        let mut bytes = [0; 64];
        bytes[..algorithm::SCHEMA.size()].copy_from_slice(&LtDescriptor::new(&algorithm::SCHEMA, &[]).bytes);
        HeuristicResult {
            algorithm: bytes,
            workspace_bytes: 0,
            status: status::SUCCESS.number,
            waves: 1.0,
            reserved: [0; 4],
        }
    }
}

fn read(schema: &'static Schema, opaque: Opaque) -> Result<LtDescriptor> {
    if opaque.is_null() {
        return Err(invalid(format!("a {} is null", schema.name)));
    }
    LtDescriptor::from_bytes(schema, opaque.bytes(schema.size())?)
}

fn create(out: Out<Address>, descriptor: LtDescriptor) -> Result<()> {
    out.set_with(|| {
        let mut room = Box::<LtStorage>::default();
        bytemuck::bytes_of_mut(&mut *room)[..descriptor.bytes.len()].copy_from_slice(&descriptor.bytes);
        Ok(Box::into_raw(room) as Address)
    })
}

/// The same in memory of the program's own.
fn initialise(opaque: Opaque, size: usize, descriptor: LtDescriptor) -> Result<()> {
    if size < descriptor.bytes.len() {
        return Err(status::ALLOC_FAILED.because("the descriptor's struct is too small"));
    }
    opaque.writable().set_bytes(&descriptor.bytes)
}

fn destroy(schema: &'static Schema, opaque: Opaque) -> Result<()> {
    if opaque.is_null() {
        return Ok(());
    }
    read(schema, opaque)?;
    opaque.writable().set_bytes(&vec![0; schema.size()])?;
    // SAFETY: the program vouches that a descriptor which it destroys came from `create`, and its mark is there.
    drop(unsafe { Box::from_raw(opaque.address() as *mut LtStorage) });
    Ok(())
}

/// Where an attribute is kept, if the program's value has its size.
fn place(schema: &'static Schema, opaque: Opaque, id: u32, size: usize) -> Result<Opaque> {
    read(schema, opaque)?;
    let place = schema.place(id)?;
    if place.len() != size {
        let message = format!("attribute {id} of a {} has {} bytes, not {size}", schema.name, place.len());
        return Err(invalid(message).help("pass a variable of the very type that the header gives for the attribute"));
    }
    Ok(opaque.skip(place.start))
}

fn set(schema: &'static Schema, opaque: Opaque, id: u32, value: In<u8>, size: usize) -> Result<()> {
    place(schema, opaque, id, size)?.writable().set_bytes(value.bytes(size)?)
}

/// With a `size` of 0, the program only asks for the size.
fn get(schema: &'static Schema, opaque: Opaque, id: u32, out: Out<u8>, size: usize, written: Out<usize>) -> Result<()> {
    if size == 0 {
        return written.set(schema.place(id)?.len());
    }
    out.set_bytes(place(schema, opaque, id, size)?.bytes(size)?)?;
    written.offer(size);
    Ok(())
}

fn new_layout(data_type: i32, rows: i64, columns: i64, leading: i64) -> LtDescriptor {
    let values = [
        (layout::TYPE, data_type.into()),
        (layout::ROWS, rows),
        (layout::COLUMNS, columns),
        (layout::LEADING, leading),
    ];
    LtDescriptor::new(&layout::SCHEMA, &values)
}

fn new_operation(compute: i32, scale: i32) -> LtDescriptor {
    let values: [(DescriptorAttribute, i64); 2] =
        [(operation::COMPUTE_TYPE, compute.into()), (operation::SCALE_TYPE, scale.into())];
    LtDescriptor::new(&operation::SCHEMA, &values)
}

/// Where C has no layout, it has that of D.
fn problem(call: &Call, descriptor: Opaque, [a, b, c, d]: [Opaque; 4]) -> Result<Problem> {
    let of = |opaque| read(&layout::SCHEMA, opaque);
    let layouts = [&of(a)?, &of(b)?, &of(if c.is_null() { d } else { c })?, &of(d)?];
    Problem::new(read(&operation::SCHEMA, descriptor)?, layouts, target(call))
}

fn factors(call: &Call, problem: &Problem, alpha: In<u8>, beta: In<u8>) -> Result<[ScalarArgument; 2]> {
    let rows = problem.sizes()[0];
    let on_host = |name, pointer| parameter(call, name, problem.scale_type, pointer, 1, false);
    let on_device = |name, pointer, count| parameter(call, name, problem.scale_type, pointer, count, true);
    Ok(match problem.pointer_mode {
        PointerMode::Host => [on_host("alpha", alpha)?, on_host("beta", beta)?],
        PointerMode::Device => [on_device("alpha", alpha, 1)?, on_device("beta", beta, 1)?],
        PointerMode::DeviceVectors => [on_device("alpha", alpha, rows)?, on_device("beta", beta, rows)?],
        PointerMode::AlphaVectorBetaZero => [on_device("alpha", alpha, rows)?, ScalarArgument::constant(0.0)],
        PointerMode::AlphaVectorBetaHost => [on_device("alpha", alpha, rows)?, on_host("beta", beta)?],
    })
}

/// Each type of descriptor has a call that sets an attribute, one that gets it, and perhaps one that destroys it.
macro_rules! descriptor_calls {
    ($($module:ident: $set:ident $get:ident $($destroy:ident)?;)* { $($rest:tt)* }) => {
        calls! {
            #![library(CUBLAS)]
            $(
                fn $set(_, opaque: Opaque, id: u32, value: In<u8>, size: usize) {
                    set(&$module::SCHEMA, opaque, id, value, size)
                }

                fn $get(_, opaque: Opaque, id: u32, out: Out<u8>, size: usize, written: Out<usize>) {
                    get(&$module::SCHEMA, opaque, id, out, size, written)
                }

                $(
                    #[kind(Release)]
                    fn $destroy(_, opaque: Opaque) {
                        destroy(&$module::SCHEMA, opaque)
                    }
                )?
            )*
            $($rest)*
        }
    };
}

descriptor_calls! {
    layout: cublasLtMatrixLayoutSetAttribute cublasLtMatrixLayoutGetAttribute cublasLtMatrixLayoutDestroy;
    operation: cublasLtMatmulDescSetAttribute cublasLtMatmulDescGetAttribute cublasLtMatmulDescDestroy;
    preference: cublasLtMatmulPreferenceSetAttribute cublasLtMatmulPreferenceGetAttribute
        cublasLtMatmulPreferenceDestroy;
    algorithm: cublasLtMatmulAlgoConfigSetAttribute cublasLtMatmulAlgoConfigGetAttribute;

    {
        fn cublasLtMatrixLayoutCreate(_, out: Out<Address>, data_type: i32, rows: i64, columns: i64, leading: i64) {
            create(out, new_layout(data_type, rows, columns, leading))
        }

        fn cublasLtMatrixLayoutInit_internal(
            _, opaque: Opaque, size: usize, data_type: i32, rows: i64, columns: i64, leading: i64,
        ) {
            initialise(opaque, size, new_layout(data_type, rows, columns, leading))
        }

        fn cublasLtMatmulDescCreate(_, out: Out<Address>, compute: i32, scale: i32) {
            create(out, new_operation(compute, scale))
        }

        fn cublasLtMatmulDescInit_internal(_, opaque: Opaque, size: usize, compute: i32, scale: i32) {
            initialise(opaque, size, new_operation(compute, scale))
        }

        fn cublasLtMatmulPreferenceCreate(_, out: Out<Address>) {
            create(out, LtDescriptor::new(&preference::SCHEMA, &[]))
        }

        fn cublasLtMatmulPreferenceInit_internal(_, opaque: Opaque, size: usize) {
            initialise(opaque, size, LtDescriptor::new(&preference::SCHEMA, &[]))
        }

        fn cublasLtMatmulAlgoGetHeuristic | cublasLtMatmulAlgoGetHeuristicForStream (
            call, handle: Address, descriptor: Opaque, a: Opaque, b: Opaque, c: Opaque, d: Opaque, wishes: Opaque,
            wanted: i32, choices: Out<HeuristicResult>, found: Out<i32>,
        ) {
            handle::with(handle, |_| ())?;
            found.set(0)?;
            require(wanted > 0, "no algorithm is asked for")?;
            read(&preference::SCHEMA, wishes)?;
            problem(call, descriptor, [a, b, c, d])?;
            choices.set(HeuristicResult::ours())?;
            let unused = HeuristicResult { status: status::NOT_SUPPORTED.number, ..HeuristicResult::ours() };
            (1..wanted as usize).try_for_each(|index| choices.set_at(index, unused))?;
            found.set(1)
        }

        fn cublasLtMatmulAlgoCheck | cublasLtMatmulAlgoCheckForStream (
            call, handle: Address, descriptor: Opaque, a: Opaque, b: Opaque, c: Opaque, d: Opaque, chosen: Opaque,
            out: Out<HeuristicResult>,
        ) {
            handle::with(handle, |_| ())?;
            read(&algorithm::SCHEMA, chosen)?;
            problem(call, descriptor, [a, b, c, d])?;
            out.set(HeuristicResult { algorithm: out.get()?.algorithm, ..HeuristicResult::ours() })
        }

        fn cublasLtMatmulAlgoGetIds(
            _, handle: Address, _compute: i32, _scale: i32, _a: i32, _b: i32, _c: i32, _d: i32, wanted: i32,
            ids: Out<i32>, found: Out<i32>,
        ) {
            handle::with(handle, |_| ())?;
            require(wanted > 0, "no algorithm is asked for")?;
            ids.set(0)?;
            found.set(1)
        }

        fn cublasLtMatmulAlgoInit(
            _, handle: Address, _compute: i32, _scale: i32, _a: i32, _b: i32, _c: i32, _d: i32, id: i32, out: Out<u8>,
        ) {
            handle::with(handle, |_| ())?;
            out.set_bytes(&LtDescriptor::new(&algorithm::SCHEMA, &[(algorithm::ID, id.into())]).bytes)
        }

        #[kind(Routine)]
        fn cublasLtMatmul(
            call, handle: Address, descriptor: Opaque, alpha: In<u8>, a: Address, a_layout: Opaque, b: Address,
            b_layout: Opaque, beta: In<u8>, c: Address, c_layout: Opaque, d: Address, d_layout: Opaque, _chosen: Opaque,
            _workspace: Address, _workspace_bytes: usize, stream: StreamId,
        ) {
            handle::with(handle, |_| ())?;
            let problem = problem(call, descriptor, [a_layout, b_layout, c_layout, d_layout])?;
            let [alpha, beta] = factors(call, &problem, alpha, beta)?;
            call.enqueue_routine(stream, problem.into_routine(MatmulArguments { alpha, beta, addresses: [a, b, c, d] })?)
        }
    }
}
