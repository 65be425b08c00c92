use std::array::from_fn;
use std::collections::BTreeSet;

use engine::{
    Lanes, Operand, Region, RegionKind, TexelMemory, Texture, TextureCall, TextureFault, TextureFaultKind, WARP,
};
use fastrand::Rng;
use ir::{Boundary, Detail, SurfaceAccess, TextureGeometry, TextureOp};

use super::image::{TexelImage, TexelStorage, Texels};
use super::sampled::SampledTexture;
use super::surface::Surface;
use super::*;

const ADDRESS: u64 = 0x1000;
const BORDER: f32 = -1000.0;

fn shape(extent: [u64; 3], flags: u32) -> ArrayShape {
    ArrayShape { format: TexelFormat::new(ChannelKind::Float, 32, 1).unwrap(), extent, flags: ArrayFlags(flags) }
}

fn texels(shape: ArrayShape) -> Texels {
    Texels {
        address: ADDRESS,
        format: shape.format,
        levels: vec![TexelImage::of_array(&shape, 0)],
        storage: TexelStorage::Array,
        flags: shape.flags,
        dimensions: shape.dimensions(),
    }
}

/// Gives `act` a call whose place is `coordinates` in layer 0, with the same `offset` along every axis.
fn with_call<T>(
    op: TextureOp,
    coordinates: &[[u32; WARP]; 3],
    offset: i32,
    act: impl FnOnce(&TextureCall<'_>) -> T,
) -> T {
    let mut operands = vec![Operand::Uniform(0)];
    operands.extend(coordinates.iter().map(Operand::B32));
    if matches!(op, TextureOp::Sample { .. }) {
        operands.extend([Operand::Uniform((offset as u32).into()); 3]);
    }
    act(&TextureCall { op, lanes: Lanes::ALL, operands: &operands })
}

/// The first channel, where texel number n holds n.
fn execute(texture: &dyn Texture, call: &TextureCall<'_>) -> Result<[f32; WARP], TextureFault> {
    #[repr(align(16))]
    struct Aligned([f32; 512]);
    let mut numbers = Aligned(from_fn(|n| n as f32));
    // SAFETY: the array outlives the region, and both start on a multiple of 16.
    let region = unsafe { Region::new(ADDRESS, 2048, numbers.0.as_mut_ptr().cast(), RegionKind::Global) };
    let mut results = vec![[0; WARP]; if matches!(call.op, TextureOp::Load(_)) { 1 } else { 4 }];
    texture.execute(call, TexelMemory::new(region, ADDRESS), &mut results)?;
    Ok(results[0].map(|bits| f32::from_bits(bits as u32)))
}

/// The programming guide's formulas, one lane and one axis at a time. `index` numbers the texel so far.
fn by_the_guide(sampler: &Sampler, size: &[i32], point: &[f32], offset: i32, index: Option<i32>) -> f64 {
    let Some(axis) = size.len().checked_sub(1) else { return index.map_or(BORDER.into(), f64::from) };
    let n = size[axis];
    let mode = sampler.address_modes[axis];
    let texel = |i: f64| {
        let i = i as i32 + offset;
        let resolved = match mode {
            AddressMode::Border => Some(i).filter(|i| (0..n).contains(i)),
            AddressMode::Clamp => Some(i.clamp(0, n - 1)),
            _ if !sampler.normalised_coordinates => Some(i.clamp(0, n - 1)),
            AddressMode::Mirror if i.div_euclid(n) % 2 != 0 => Some(n - 1 - i.rem_euclid(n)),
            _ => Some(i.rem_euclid(n)),
        };
        by_the_guide(sampler, &size[..axis], point, offset, index.zip(resolved).map(|(index, i)| index * n + i))
    };
    let x = f64::from(point[axis]) * if sampler.normalised_coordinates { n.into() } else { 1.0 };
    if sampler.filter == Filter::Point {
        return texel(x.floor());
    }
    let i = (x - 0.5).floor();
    let weight = ((x - 0.5).rem_euclid(1.0) * 256.0).round_ties_even() / 256.0;
    (1.0 - weight) * texel(i) + weight * texel(i + 1.0)
}

/// The guide leaves out that products of weights are rounded. On a grid of quarters none needs it.
#[test]
fn samples_follow_the_guides_formulas() {
    use AddressMode::{Border, Clamp, Mirror, Wrap};
    let mut random = Rng::with_seed(6);
    for _ in 0..300 {
        let geometry = [TextureGeometry::Line, TextureGeometry::Plane, TextureGeometry::Volume][random.usize(..3)];
        let size: Vec<_> = (0..geometry.coordinates()).map(|_| random.i32(1..8)).collect();
        let sampler = Sampler {
            address_modes: from_fn(|axis| {
                [Wrap, Clamp, Mirror, Border][random.usize(..3 + usize::from(axis < size.len()))]
            }),
            filter: if random.bool() { Filter::Linear } else { Filter::Point },
            normalised_coordinates: random.bool(),
            border: [BORDER.to_bits(); 4],
            ..Sampler::default()
        };
        let extent = from_fn(|axis| size.get(axis).map_or(0, |&side| side as u64));
        let texture = SampledTexture::new(texels(shape(extent, 0)), sampler).unwrap();
        let grain = if geometry == TextureGeometry::Line { 256 } else { 4 };
        let offset = random.i32(-8..8) * i32::from(random.bool());
        let coordinates = from_fn(|_| from_fn(|_| (random.i32(-3 * grain..9 * grain) as f32 / grain as f32).to_bits()));
        let op = TextureOp::Sample { geometry, detail: Detail::Base };
        let samples = with_call(op, &coordinates, offset, |call| execute(&texture, call)).unwrap();
        for (lane, sample) in samples.into_iter().enumerate() {
            let point = coordinates.map(|axis| f32::from_bits(axis[lane]));
            let expected = by_the_guide(&sampler, &size, &point, offset, Some(0)) as f32;
            assert_eq!(sample, expected, "{sampler:?} of size {size:?} at {point:?} + {offset}");
        }
    }
}

#[test]
fn wild_coordinates_stay_inside_the_texture() {
    let wild = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, -1e-45, 0.0, 3e9];
    let coordinates = [1, 2, 5].map(|step| from_fn(|lane| wild[lane / step % wild.len()].to_bits()));
    for mode in [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror] {
        for (geometry, flags) in
            [(TextureGeometry::Volume, 0), (TextureGeometry::Cube, 0), (TextureGeometry::Cube, ArrayFlags::CUBEMAP.0)]
        {
            let filter = Filter::Linear;
            let address_modes = [mode; 3];
            let sampler = Sampler {
                address_modes,
                filter,
                normalised_coordinates: true,
                seamless_cubemap: true,
                ..Sampler::default()
            };
            let texture = SampledTexture::new(texels(shape([3, 3, 6], flags)), sampler).unwrap();
            let op = TextureOp::Sample { geometry, detail: Detail::Base };
            let samples = with_call(op, &coordinates, i32::MAX, |call| execute(&texture, call)).unwrap();
            assert!(samples.iter().all(|sample| (0.0..54.0).contains(sample)), "{samples:?}");
        }
    }
}

#[test]
fn an_array_keeps_a_square_of_texels_in_few_sectors() {
    let op = TextureOp::Sample { geometry: TextureGeometry::Plane, detail: Detail::Base };
    let sectors = |storage, width: usize| {
        let texture =
            SampledTexture::new(Texels { storage, ..texels(shape([64, 64, 0], 0)) }, Sampler::default()).unwrap();
        let [x, y] = [from_fn(|lane| lane % width), from_fn(|lane| lane / width)]
            .map(|axis: [usize; WARP]| axis.map(|index| (index as f32).to_bits()));
        let footprint = with_call(op, &[x, y, [0; WARP]], 0, |call| texture.footprint(call));
        assert_eq!(footprint[31].address, ADDRESS + (31 / width * 256 + 31 % width * 4) as u64);
        footprint.iter().map(|texel| texel.cache_address / 32).collect::<BTreeSet<_>>().len()
    };
    assert_eq!([32, 4, 1].map(|width| sectors(TexelStorage::Pitched, width)), [4, 8, 32]);
    assert_eq!([32, 4, 1].map(|width| sectors(TexelStorage::Array, width)), [8, 4, 16]);
}

#[test]
fn a_surface_names_the_lane_that_leaves_it() {
    let surface = Surface(texels(shape([8, 2, 0], 0)));
    let load = |boundary, step: u32| {
        let op = TextureOp::Load(SurfaceAccess { element_bytes: 4, count: 1, boundary });
        with_call(op, &[from_fn(|lane| lane as u32 * step), [1; WARP], [0; WARP]], 0, |call| execute(&surface, call))
    };
    let fault = load(Boundary::Trap, 4).unwrap_err();
    assert_eq!((fault.lane, fault.kind), (8, TextureFaultKind::OutOfBounds));
    assert_eq!(load(Boundary::Clamp, 4).unwrap()[6..10], [14.0, 15.0, 15.0, 15.0]);
    assert_eq!(load(Boundary::Zero, 4).unwrap()[6..10], [14.0, 15.0, 0.0, 0.0]);
    let fault = load(Boundary::Zero, 1).unwrap_err();
    assert_eq!((fault.lane, fault.kind), (1, TextureFaultKind::Misaligned));
}

#[test]
fn a_mipmap_halves_every_side_but_its_layers() {
    let extents = |shape: ArrayShape| shape.levels().map(|level| level.extent).collect::<Vec<_>>();
    assert_eq!(extents(shape([5, 2, 3], 0)), [[5, 2, 3], [2, 1, 1], [1, 1, 1]]);
    assert_eq!(extents(shape([3, 0, 9], ArrayFlags::LAYERED.0)), [[3, 0, 9], [1, 0, 9]]);
}

#[test]
fn a_shape_over_the_limit_says_by_how_much() {
    assert!(
        shape([131_072, 0, 0], 0).validate(false).is_ok() && shape([8192, 8192, 32_768], 0).validate(false).is_ok()
    );
    let error = shape([40_000, 0, 0], ArrayFlags::SURFACE.0).validate(false).unwrap_err();
    assert_eq!(error.mistake(), crate::Mistake::Limit { asked: 40_000, limit: 32_768 });
}
