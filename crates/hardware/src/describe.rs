//! The text of `warpglass gpus` and `warpglass occupancy`.

use report::text::{bar, bytes, counted, number, percent, printable, short, table};

use crate::{
    BlockResources, CONSTANT_BYTES, DEFAULT_DEVICE, DEFAULT_SHARED_PER_BLOCK, DeviceModel, Limiter,
    MAX_LOCAL_PER_THREAD, MAX_REGISTERS_PER_THREAD,
};

/// One line for each built-in model.
pub fn device_list() -> String {
    let header = ["name", "product", "capability", "SMs", "shared per SM", "L2", "memory", "bandwidth", ""];
    let mut rows = vec![header.map(String::from).to_vec()];
    rows.extend(DeviceModel::built_in().map(|device| {
        vec![
            device.name.clone(),
            device.product.clone(),
            format!("{}.{}", device.compute_capability.0, device.compute_capability.1),
            device.sms.to_string(),
            bytes(device.shared_per_sm().into()),
            bytes(device.l2_bytes()),
            bytes(device.memory_bytes()),
            rate(device.dram_bandwidth()),
            if device.name == DEFAULT_DEVICE { "(default)" } else { "" }.to_owned(),
        ]
    }));
    table("", "<<>>>>>><", &rows) + "\n`warpglass gpus NAME` shows one model's memory hierarchy.\n"
}

fn rate(bytes_per_second: f64) -> String {
    let gb = bytes_per_second / 1e9;
    format!("{} GB/s", if gb < 100.0 { short(gb) } else { number(gb.round() as u64) })
}

impl DeviceModel {
    /// The device and its memory hierarchy, from the registers outwards.
    pub fn describe(&self) -> String {
        let (major, minor) = self.compute_capability;
        let timing = &self.timing;
        let cycles = |cycles: f64| format!("~{cycles:.0} cycles");
        let on_chip = format!("~{}", rate(128.0 * f64::from(self.sms) * self.clock_hz()));
        let l1_size = |carveout: Option<&u32>| self.l1_and_shared_kib - carveout.unwrap_or(&0);
        let carveouts = &self.shared_carveouts_kib;
        let row = |cells: [&str; 5]| cells.map(String::from).to_vec();
        let rows = [
            row(["memory", "size", "scope", "latency", "bandwidth"]),
            row([
                "registers",
                &format!("{} per SM", bytes(u64::from(self.registers_per_sm) * 4)),
                "thread",
                "none",
                "",
            ]),
            row([
                "shared",
                &format!("up to {} per SM", bytes(self.shared_per_sm().into())),
                "block",
                &cycles(timing.shared_latency_cycles),
                &on_chip,
            ]),
            row([
                "L1, texture",
                &format!("{} to {} KiB per SM", l1_size(carveouts.last()), l1_size(carveouts.first())),
                "SM",
                &cycles(timing.l1_latency_cycles),
                &on_chip,
            ]),
            row(["constant", &bytes(CONSTANT_BYTES.into()), "grid, read-only", "cached per SM", "1 address a cycle"]),
            row([
                "local",
                &format!("up to {} per thread", bytes(MAX_LOCAL_PER_THREAD.into())),
                "thread",
                "as global",
                "as global",
            ]),
            row([
                "L2",
                &bytes(self.l2_bytes()),
                "device",
                &cycles(timing.l2_latency_cycles),
                &format!("~{}", rate(self.l2_bandwidth())),
            ]),
            row([
                "global (DRAM)",
                &bytes(self.memory_bytes()),
                "device",
                &cycles(timing.dram_latency_cycles),
                &rate(self.dram_bandwidth()),
            ]),
            row([
                "host",
                &format!("over PCIe {} x16", self.pcie_generation),
                "system",
                &format!("~{} µs", timing.pcie_latency_us),
                &format!("{} each way", rate(self.pcie_bandwidth())),
            ]),
        ];
        format!(
            "{}: {}, {}, compute capability {major}.{minor}\n\
             {} SMs at {} MHz, each with up to {} threads in {} blocks\n\n{}\n\
             A thread has at most {MAX_REGISTERS_PER_THREAD} registers. \
             A block has {} of shared memory, or {} if its kernel opts in.\n\
             L1 and shared memory split {} KiB. Figures marked ~ are estimates; the other bandwidths are peaks.\n",
            printable(&self.name),
            printable(&self.product),
            printable(&self.architecture),
            self.sms,
            self.clock_mhz,
            number(self.threads_per_sm.into()),
            self.blocks_per_sm,
            table("  ", "<<<<<", &rows),
            bytes(DEFAULT_SHARED_PER_BLOCK.into()),
            bytes(self.shared_per_block_optin().into()),
            self.l1_and_shared_kib,
        )
    }

    /// The occupancy of one block, then of the same kernel at other block sizes.
    pub fn describe_occupancy(&self, block: BlockResources) -> String {
        let occupancy = self.occupancy(block);
        let asked = format!(
            "{}: blocks of {}, with {} registers a thread and {} of shared memory",
            printable(&self.name),
            counted(block.threads.into(), "thread"),
            block.registers,
            bytes(block.shared_bytes.into())
        );
        let verdict = match (occupancy.blocks_per_sm, occupancy.limiter) {
            (0, Limiter::SharedMemory) => {
                format!(
                    "0 blocks per SM: a block can have at most {} of shared memory",
                    bytes(self.shared_per_block_optin().into())
                )
            }
            (0, limiter) => format!("0 blocks per SM: there are not enough {} to launch one", limiter.name()),
            (blocks, limiter) => format!(
                "{} per SM, {} of {} warps: {} occupancy, limited by {}",
                counted(blocks.into(), "block"),
                occupancy.warps_per_sm,
                self.warps_per_sm(),
                percent(occupancy.fraction),
                limiter.name()
            ),
        };
        let used = occupancy.limits.iter().filter(|&&(_, blocks)| blocks != u32::MAX);
        let limits: Vec<_> = used.map(|(limiter, blocks)| format!("{} {blocks}", limiter.name())).collect();
        let opt_in = match block.shared_bytes > DEFAULT_SHARED_PER_BLOCK && occupancy.blocks_per_sm > 0 {
            true => "\nmore than 48 KiB must be dynamic, and needs `cudaFuncAttributeMaxDynamicSharedMemorySize`",
            false => "",
        };
        let limits = limits.join(", ");
        let l1 = bytes(occupancy.l1_bytes.into());
        let sizes = self.block_size_table(block);
        format!("{asked}\n{verdict}\nblocks that each limit allows: {limits}; {l1} is left for L1{opt_in}\n\n{sizes}")
    }

    fn block_size_table(&self, block: BlockResources) -> String {
        let mut sizes = vec![32, 64, 96, 128, 192, 256, 384, 512, 640, 768, 1024, block.threads];
        sizes.sort_unstable();
        sizes.dedup();
        let mut rows = vec![["threads", "blocks", "warps", "occupancy", "", "limited by"].map(String::from).to_vec()];
        rows.extend(sizes.into_iter().map(|threads| {
            let occupancy = self.occupancy(BlockResources { threads, ..block });
            vec![
                format!("{}{threads}", if threads == block.threads { "→ " } else { "" }),
                occupancy.blocks_per_sm.to_string(),
                occupancy.warps_per_sm.to_string(),
                percent(occupancy.fraction),
                bar(occupancy.fraction),
                occupancy.limiter.name().to_owned(),
            ]
        }));
        table("  ", ">>>><<", &rows)
    }
}
