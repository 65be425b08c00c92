//! The attributes of launches, graph nodes and kernels that concern clusters, and their occupancy.

use gpu::{Call, ClusterRequest, Error, Kernel, LaunchShape, NodeAction, NodeId, Result, Task, Work};
use hardware::ClusterPolicy;

use super::hint::AttributeValue;
use super::launch::{Attribute, CudaLaunchConfig, shape};
use crate::abi::{Address, In, Out};
use crate::entry::calls;
use crate::registry::kernel;

const SIZE: u32 = 4;
const POLICY: u32 = 5;
const PREFERRED_SIZE: u32 = 11;
const PORTABLE_MODE: u32 = 17;

pub fn is_launch_attribute(id: u32) -> bool {
    matches!(id, SIZE | POLICY | PREFERRED_SIZE | PORTABLE_MODE)
}

fn policy(number: u32) -> Result<ClusterPolicy> {
    let known = [ClusterPolicy::Default, ClusterPolicy::Spread, ClusterPolicy::LoadBalancing];
    known.get(number as usize).copied().ok_or_else(|| Error::invalid("there is no such policy of cluster scheduling"))
}

const PORTABLE_MODES: [Option<bool>; 3] = [None, Some(false), Some(true)];

fn with_attribute(mut request: ClusterRequest, id: u32, [x, y, z, ..]: AttributeValue) -> Result<ClusterRequest> {
    match id {
        SIZE => request.size = [x, y, z],
        PREFERRED_SIZE => request.preferred_size = [x, y, z],
        POLICY => request.policy = policy(x)?,
        PORTABLE_MODE => {
            let mode = PORTABLE_MODES.get(x as usize);
            request.allows_non_portable =
                *mode.ok_or_else(|| Error::invalid("there is no such mode of cluster size"))?;
        }
        _ => {}
    }
    Ok(request)
}

/// The shape with what the attributes say of clusters.
pub fn clustered(shape: LaunchShape, attributes: &[Attribute]) -> Result<LaunchShape> {
    let add = |request, attribute: &Attribute| with_attribute(request, attribute.id, attribute.value);
    Ok(LaunchShape { cluster: attributes.iter().try_fold(shape.cluster, add)?, ..shape })
}

pub fn of_node(call: &Call, node: NodeId) -> Result<ClusterRequest> {
    match call.node(node)?.action {
        NodeAction::Task(Task { work: Work::Launch(launch), .. }) => Ok(launch.asked.cluster),
        _ => Ok(ClusterRequest::default()),
    }
}

pub fn give_to_node(call: &Call, node: NodeId, request: ClusterRequest) -> Result<()> {
    match call.node(node)?.action {
        _ if of_node(call, node)? == request => Ok(()),
        NodeAction::Task(ref task @ Task { work: Work::Launch(ref launch), .. }) => {
            let work = Work::Launch(call.with_clusters(launch, request)?);
            call.replace_node(node, NodeAction::Task(Task { work, ..task.clone() }))
        }
        _ => Err(Error::unsupported("giving clusters to a captured call of a library")),
    }
}

pub fn set_node_attribute(call: &Call, node: NodeId, id: u32, value: AttributeValue) -> Result<()> {
    give_to_node(call, node, with_attribute(of_node(call, node)?, id, value)?)
}

pub fn node_attribute(call: &Call, node: NodeId, id: u32) -> Result<AttributeValue> {
    let request = of_node(call, node)?;
    let words = match id {
        SIZE => request.size,
        PREFERRED_SIZE => request.preferred_size,
        POLICY => [request.policy as u32, 0, 0],
        _ => [request.allows_non_portable.map_or(0, |allows| 1 + u32::from(allows)), 0, 0],
    };
    Ok(std::array::from_fn(|word| words.get(word).copied().unwrap_or(0)))
}

/// The function attributes 10 to 15.
pub fn kernel_attributes(call: &Call, kernel: &Kernel) -> [u32; 6] {
    let options = call.cluster_options(kernel);
    let [width, height, depth] = options.required_size;
    let must_be_set = kernel.signature().bounds.needs_cluster;
    [must_be_set.into(), width, height, depth, options.allows_non_portable.into(), options.policy as u32]
}

/// One of the function attributes 11 to 15.
pub fn set_kernel_attribute(call: &Call, kernel: &Kernel, attribute: u32, value: u32) -> Result<()> {
    match attribute {
        11..=13 => {
            call.change_cluster_options(kernel, |options| options.required_size[attribute as usize - 11] = value)
        }
        14 => call.change_cluster_options(kernel, |options| options.allows_non_portable = value != 0),
        _ => policy(value).and_then(|policy| call.change_cluster_options(kernel, |options| options.policy = policy)),
    }
}

fn asked(configuration: In<CudaLaunchConfig>) -> Result<LaunchShape> {
    let CudaLaunchConfig { grid, block, shared, attributes, attribute_count, .. } = configuration.get()?;
    clustered(shape(grid, block, shared), &attributes.list(attribute_count as usize)?)
}

calls! {
    fn cudaOccupancyMaxActiveClusters(call, out: Out<u32>, function: Address, configuration: In<CudaLaunchConfig>) {
        out.set(call.active_clusters(&*kernel(call, function)?, asked(configuration)?)?)
    }

    fn cudaOccupancyMaxPotentialClusterSize(call, out: Out<u32>, function: Address, configuration: In<CudaLaunchConfig>) {
        out.set(call.largest_cluster(&*kernel(call, function)?, asked(configuration)?)?)
    }
}
