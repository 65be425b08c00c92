//! From one lane's operands to the runs of bytes that its copy moves, with every rule checked but the bounds.

use ir::{Bulk, BulkElement, BulkExtent, BulkReduction, BulkRoute, CHUNK, Space, TensorMap, Window};

use super::BulkCopy;
use crate::interpreter::memory::{MemorySpaces, resolve_space};
use crate::{AccessKind, Aligned, BadAccess, BulkFault, CopyPiece};

type Planned<T = ()> = Result<T, BulkFault>;

/// No block has more shared memory, so a larger copy need not be listed to be found out of bounds.
const MAX_BYTES: u64 = 1 << 20;

/// One lane's operands.
pub struct BulkOperands<'a> {
    pub target: u64,
    pub source: u64,
    pub mbarrier: u32,
    pub blocks: u16,
    pub details: &'a [u32],
}

pub fn plan(bulk: Bulk, operands: &BulkOperands<'_>, memory: &mut MemorySpaces<'_>) -> Planned<BulkCopy> {
    let mut copy = BulkCopy { route: bulk.route, runs: Vec::new(), map: None, reduction: None, bytes: 0 };
    match bulk.extent {
        BulkExtent::Tile { rank } | BulkExtent::Im2col { rank } => {
            let is_im2col = matches!(bulk.extent, BulkExtent::Im2col { .. });
            plan_box(&mut copy, operands, rank.into(), is_im2col, memory)?
        }
        BulkExtent::Words { .. } => {
            copy.bytes = size_of_val(operands.details) as u32;
            require_aligned(Aligned::Target(Space::Shared), operands.target, copy.bytes.into())?;
            copy.runs.push(CopyPiece { from: None, to: operands.target, bytes: copy.bytes });
        }
        _ => plan_bytes(&mut copy, operands, bulk.extent)?,
    }
    if let Some(BulkReduction { operator, element }) = bulk.reduction {
        let element = element.or(copy.map.map(|(_, map)| map.element)).unwrap_or(BulkElement::U8);
        let atomic = operator.on(element).ok_or_else(|| {
            let rule = format!("there is no `.{}` for the map's type, `{}`", operator.name(), element.name());
            BulkFault::Illegal(rule, "encode the map with a type that the PTX manual lists for this reduction")
        })?;
        copy.reduction = Some((atomic, element));
    }
    Ok(copy)
}

fn require_aligned(what: Aligned, address: u64, alignment: u64) -> Planned {
    if address.is_multiple_of(alignment) { Ok(()) } else { Err(BulkFault::Misaligned { what, address, alignment }) }
}

fn require_room(copy: &BulkCopy, operands: &BulkOperands<'_>, bytes: u64) -> Planned {
    let (kind, address) = match copy.route.source() {
        Space::Shared => (AccessKind::Load, operands.source),
        _ => (AccessKind::Store, operands.target),
    };
    let access = BadAccess { kind, space: Space::Shared, address, bytes: bytes.try_into().unwrap_or(u32::MAX) };
    if bytes <= MAX_BYTES { Ok(()) } else { Err(BulkFault::Stray(access, None)) }
}

fn plan_bytes(copy: &mut BulkCopy, operands: &BulkOperands<'_>, extent: BulkExtent) -> Planned {
    let BulkOperands { source, target, details, .. } = *operands;
    require_aligned(Aligned::Source(copy.route.source()), source, CHUNK.into())?;
    require_aligned(Aligned::Target(copy.route.target()), target, CHUNK.into())?;
    let bytes = details[0];
    if !bytes.is_multiple_of(CHUNK) {
        let rule = format!("its size, {bytes} bytes, is not a multiple of {CHUNK}");
        return Err(BulkFault::Illegal(rule, "pad the data to 16 bytes, or copy the rest with ordinary accesses"));
    }
    if copy.route != BulkRoute::Prefetch {
        require_room(copy, operands, bytes.into())?;
    }
    copy.bytes = bytes;
    let run = |start: u32, end: u32| CopyPiece {
        from: Some(source.wrapping_add(start.into())),
        to: target.wrapping_add(start.into()),
        bytes: end.saturating_sub(start),
    };
    match extent {
        BulkExtent::MaskedBytes => {
            let wanted = (0..bytes).filter(|byte| details[1] >> (byte % CHUNK) & 1 != 0);
            copy.runs.extend(wanted.map(|byte| run(byte, byte + 1)));
        }
        BulkExtent::TrimmedBytes => copy.runs.push(run(details[1], bytes.saturating_sub(details[2]))),
        _ => copy.runs.push(run(0, bytes)),
    }
    copy.runs.retain(|run| run.bytes > 0);
    Ok(())
}

fn read_map(address: u64, memory: &mut MemorySpaces<'_>) -> Planned<TensorMap> {
    let (space, offset) = resolve_space(Space::Generic, address);
    if matches!(space, Space::Shared | Space::Local) {
        return Err(BulkFault::MapInSpace(space));
    }
    require_aligned(Aligned::Map, address, TensorMap::ALIGNMENT)?;
    let data = memory.region_in(space, offset).locate(offset, TensorMap::BYTES as u64);
    // SAFETY: the region vouches for the bytes that it located.
    let bytes = unsafe { data.ok_or(BulkFault::MapOutside(address))?.cast::<[u8; TensorMap::BYTES]>().read() };
    let map = TensorMap::from_bytes(&bytes).ok_or(BulkFault::NoMap(address))?;
    require_aligned(Aligned::Tensor, map.address, CHUNK.into())?;
    map.check_usable().map_err(BulkFault::BadMap)?;
    Ok(map)
}

fn plan_box(
    copy: &mut BulkCopy,
    operands: &BulkOperands<'_>,
    rank: usize,
    is_im2col: bool,
    memory: &mut MemorySpaces<'_>,
) -> Planned {
    let is_store = copy.route.writes_global();
    let (address, mut place) =
        if is_store { (operands.target, operands.source) } else { (operands.source, operands.target) };
    let map = read_map(address, memory)?;
    const OTHER_MAP: &str = "pass the map that was encoded for this copy";
    if map.rank != rank {
        return Err(BulkFault::Illegal(
            format!("it is `.{rank}d`, and its map was encoded with rank {}", map.rank),
            OTHER_MAP,
        ));
    }
    if is_im2col != matches!(map.window, Window::Im2col { .. }) {
        let (mode, call) = if is_im2col { ("im2col", "Tiled") } else { ("tile", "Im2col") };
        return Err(BulkFault::Illegal(
            format!("it is `.{mode}`, and its map is from `cuTensorMapEncode{call}`"),
            OTHER_MAP,
        ));
    }
    require_aligned(Aligned::Box, place, TensorMap::BOX_ALIGNMENT)?;
    let (start, offsets) = operands.details.split_at(rank);
    let start: &[i32] = &std::array::from_fn::<_, 5, _>(|axis| start.get(axis).map_or(0, |&it| it as i32))[..rank];
    let help = "move the box's start; a load may take a wider box, and leave out what it does not need";
    map.check_copy(start, offsets, is_store).map_err(|rule| BulkFault::Illegal(rule, help))?;

    let rows = map.rows(start, offsets);
    let bytes = rows.bytes;
    let pitch = u64::from(rows.pitch);
    require_room(copy, operands, rows.remaining() * pitch)?;
    copy.bytes = rows.remaining() as u32 * bytes;
    copy.runs.reserve(rows.remaining() as usize);
    for row in rows {
        let near = |byte: u32| place + u64::from(byte);
        let far = row.address.wrapping_add(row.inside.start.into());
        let inside = row.inside.len() as u32;
        let mut add = |from, to, bytes| copy.runs.extend((bytes > 0).then_some(CopyPiece { from, to, bytes }));
        if is_store {
            add(Some(near(row.inside.start)), far, inside);
        } else {
            add(None, near(0), row.inside.start);
            add(Some(far), near(row.inside.start), inside);
            add(None, near(row.inside.end), bytes - row.inside.end);
        }
        place += pitch;
    }
    copy.map = Some((address, map));
    Ok(())
}
