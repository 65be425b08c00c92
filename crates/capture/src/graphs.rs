//! Kernels in graphs. Memory can be read only between launches, so a graph that has a kernel to capture is run from a
//! private copy, in parts. The program's own call then launches an empty graph, and each node has run once.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::thread;

use card::{CardGraphExec, Driver, DriverHandle, Graph};
use gpu::sync::lock;
use rustc_hash::FxHashMap;

use crate::calls::{DriverCall, Launching, LaunchingGraph, SettingKernel};
use crate::code::Kernel;
use crate::watcher::DriverWatcher;

thread_local! {
    /// What this thread's call launches in place of the program's graph, until it is left.
    static SUBSTITUTE: Cell<Option<ManuallyDrop<CardGraphExec>>> = const { Cell::new(None) };
    /// The same, on the thread that tries whether a substitute is heeded.
    static TRIAL: Cell<Option<DriverHandle>> = const { Cell::new(None) };
}

#[derive(Default)]
pub struct CapturedGraphs {
    /// By the program's executable.
    copies: FxHashMap<DriverHandle, Replica>,
    /// A graph that a kernel launches may be meant to follow all of that kernel's own graph.
    has_device_graphs: bool,
}

struct Replica {
    graph: Graph,
    /// How many kernels it has, once none of them is wanted any more.
    spent: Option<u64>,
}

/// A node that is captured, after those between it and the last such.
struct GraphStage {
    before: CardGraphExec,
    node: DriverHandle,
    kernel: Arc<Kernel>,
    alone: CardGraphExec,
}

struct GraphPlan {
    stages: Vec<GraphStage>,
    rest: CardGraphExec,
    empty: CardGraphExec,
}

impl CapturedGraphs {
    /// The executable has been made of this graph, or updated from it.
    pub fn follow(&mut self, driver: &'static Driver, executable: DriverHandle, original: DriverHandle) {
        self.has_device_graphs |= driver.is_for_the_device(executable);
        self.forget(executable);
        if let Some(graph) = Graph::copy_of(driver, original) {
            self.copies.insert(executable, Replica { graph, spent: None });
        }
    }

    /// # Safety
    /// The call must have succeeded.
    pub unsafe fn set_kernel(&mut self, &SettingKernel { executable, node, parameters }: &SettingKernel) {
        let Some(copy) = self.copies.get_mut(&executable) else { return };
        copy.spent = None;
        // SAFETY: as the caller promises.
        if unsafe { copy.graph.set_kernel(node, parameters) }.is_none() {
            self.forget(executable);
        }
    }

    pub fn forget(&mut self, executable: DriverHandle) {
        self.copies.remove(&executable);
    }
}

impl DriverWatcher {
    pub fn entering_graph(&'static self, call: &mut DriverCall<'_>) {
        let context = call.context;
        let function = call.function;
        // SAFETY: those are the arguments of `cuGraphLaunch`.
        let launching: &mut LaunchingGraph = unsafe { call.arguments() };
        if let Some(empty) = TRIAL.take() {
            launching.executable = empty;
            return;
        }
        // It is taken out while it runs, since the program's other threads may be needed for it to end.
        let mut graphs = lock(&self.graphs);
        let may_split = !graphs.has_device_graphs && !self.is_recording_a_graph();
        let copy = may_split.then(|| graphs.copies.remove(&launching.executable)).flatten();
        drop(graphs);
        let Some(mut copy) = copy else { return self.note_graph() };
        let empty = match copy.spent {
            Some(kernels) => {
                self.count_launches(kernels);
                None
            }
            None => self.run_in_parts(&mut copy, context, function.stream(launching.stream)),
        };
        lock(&self.graphs).copies.insert(launching.executable, copy);
        if let Some(empty) = empty {
            launching.executable = empty.handle;
            SUBSTITUTE.set(Some(ManuallyDrop::new(empty)));
        }
    }

    pub fn leaving_graph(&self) {
        drop(SUBSTITUTE.take().map(ManuallyDrop::into_inner));
    }

    /// Gives an empty graph if it has run this one, and else has run nothing.
    fn run_in_parts(
        &'static self,
        copy: &mut Replica,
        context: DriverHandle,
        stream: DriverHandle,
    ) -> Option<CardGraphExec> {
        let graph = &copy.graph;
        let nodes = graph.nodes_in_order().unwrap_or_default();
        if nodes.iter().any(|&node| graph.is_child_graph(node)) {
            self.note_graph();
        }
        let kernels = self.kernels_of(graph, &nodes, context);
        let count = kernels.len() as u64;
        let wanted = self.choose(&kernels);
        let plan =
            Some(&wanted).filter(|wanted| !wanted.is_empty()).and_then(|wanted| GraphPlan::of(graph, &nodes, wanted));
        let Some(GraphPlan { stages, rest, empty }) = plan.filter(|plan| self.heeds_substitutes(&plan.empty, context))
        else {
            if !wanted.is_empty() {
                self.note_graph();
            }
            copy.spent = Some(count);
            self.count_launches(count);
            return None;
        };
        self.count_launches(count - stages.len() as u64);
        // A part fails only where the context has, and then so does the program's own call.
        for GraphStage { before, node, kernel, alone } in stages {
            before.launch(stream);
            alone.upload(stream);
            let launching = graph.kernel(node).map(|(node, shape)| Launching::of_node(&node, shape, stream));
            // SAFETY: the node has its kernel's arguments for as long as the graph lasts.
            let pending = launching.and_then(|launching| unsafe { self.capture(&launching, context, &kernel) });
            if alone.launch(stream).is_some() {
                self.launched(pending);
            }
        }
        rest.launch(stream);
        // The program's next launch of this graph must follow this one, in whichever stream.
        self.waiter.wait(&self.driver, context);
        kernels.iter().for_each(|node| _ = self.wanted_unit(node.handle, &node.kernel));
        Some(empty)
    }

    fn kernels_of(&self, graph: &Graph, nodes: &[DriverHandle], context: DriverHandle) -> Vec<PlacedKernel> {
        let mut kernels = Vec::new();
        for (position, &node) in nodes.iter().enumerate() {
            let Some((node, _)) = graph.kernel(node) else { continue };
            let Some(symbol) = graph.symbol(&node).filter(|_| [0, context].contains(&node.context)) else {
                self.note_graph();
                continue;
            };
            let handle = node.kernel();
            kernels.push(PlacedKernel { position, handle, kernel: lock(&self.code).kernel(handle, &symbol) });
        }
        kernels
    }

    /// No more of one kernel than could ever be captured.
    fn choose<'a>(&self, kernels: &'a [PlacedKernel]) -> Vec<&'a PlacedKernel> {
        let mut seen: FxHashMap<DriverHandle, u32> = FxHashMap::default();
        let is_wanted = |node: &&PlacedKernel| {
            let count = seen.entry(node.handle).or_default();
            *count += 1;
            *count <= self.most_launches && self.wanted_unit(node.handle, &node.kernel).is_some()
        };
        kernels.iter().filter(is_wanted).collect()
    }

    /// CUPTI does not promise that a callback may change an argument, and the graph must not run twice. So another
    /// thread launches no graph at all, which succeeds only if the substitute takes its place.
    fn heeds_substitutes(&'static self, empty: &CardGraphExec, context: DriverHandle) -> bool {
        let handle = empty.handle;
        let try_it = move || {
            TRIAL.set(Some(handle));
            // SAFETY: the driver checks the handles.
            unsafe { (self.driver.cuCtxSetCurrent)(context).ok().and((self.driver.cuGraphLaunch)(0, 0).ok()) }
        };
        let tried = || thread::Builder::new().spawn(try_it).ok()?.join().ok()?;
        *self.heeds_substitutes.get_or_init(|| tried().is_some())
    }
}

struct PlacedKernel {
    /// Among the nodes in their order.
    position: usize,
    handle: DriverHandle,
    kernel: Arc<Kernel>,
}

impl GraphPlan {
    /// All parts are made before any runs, so that a failure leaves the graph to the program.
    fn of(graph: &Graph, nodes: &[DriverHandle], wanted: &[&PlacedKernel]) -> Option<GraphPlan> {
        let mut stages = Vec::new();
        let mut next = 0;
        for PlacedKernel { position, kernel, .. } in wanted {
            let node = nodes[*position];
            let before = graph.part(&nodes[next..*position])?;
            stages.push(GraphStage { before, node, kernel: kernel.clone(), alone: graph.part(&[node])? });
            next = position + 1;
        }
        Some(GraphPlan { stages, rest: graph.part(&nodes[next..])?, empty: graph.part(&[])? })
    }
}
