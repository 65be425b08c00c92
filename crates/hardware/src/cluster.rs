//! How many clusters fit on a device. The rules were measured on an H100.

use crate::DeviceModel;

/// The most blocks in a cluster, unless its kernel opts in to more.
pub const PORTABLE_CLUSTER_BLOCKS: u32 = 8;
pub const MAX_CLUSTER_BLOCKS: u32 = 16;
/// An SM holds no more blocks of a launch with clusters, however small they are.
const CLUSTERED_BLOCKS_PER_SM: u32 = 8;

/// `cudaClusterSchedulingPolicy`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClusterPolicy {
    #[default]
    Default,
    /// Each block of a cluster has an SM of its own, as by default.
    Spread,
    /// They may share one.
    LoadBalancing,
}

impl DeviceModel {
    pub fn has_clusters(&self) -> bool {
        self.sm_version() >= 90
    }

    /// The clusters of `blocks` that can be resident at once, if an SM has room for `blocks_per_sm`.
    pub fn active_clusters(&self, blocks: u32, blocks_per_sm: u32, policy: ClusterPolicy) -> u32 {
        let blocks_per_sm = blocks_per_sm.min(CLUSTERED_BLOCKS_PER_SM);
        let usable = self.groups().filter(|&sms| sms >= blocks || policy == ClusterPolicy::LoadBalancing);
        usable.map(|sms| sms * blocks_per_sm / blocks).sum()
    }

    /// The SMs of each group. Those that `sm_groups` leaves over make groups for the largest cluster.
    fn groups(&self) -> impl Iterator<Item = u32> {
        let mut left = self.sms;
        let sizes = self.sm_groups.iter().copied().chain(std::iter::repeat(MAX_CLUSTER_BLOCKS));
        sizes.map_while(move |size| {
            let taken = (left > 0).then_some(size.min(left))?;
            left -= taken;
            Some(taken)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_groups_follow_a_changed_number_of_sms() {
        let groups = |sms| DeviceModel { sms, ..DeviceModel::load("h100").unwrap() }.groups().collect::<Vec<_>>();
        assert_eq!(groups(40), [18, 18, 4]);
        assert_eq!(groups(150)[11..], [2, 16, 2]);
    }
}
