use std::sync::mpsc;

use super::policy::{Deadlock, PolledWord, RealSurroundings};
use super::*;

/// Its clock moves by `step` whenever it is read.
struct Pretended {
    reads: AtomicU64,
    step: Duration,
    threads: u64,
}

impl Surroundings for Pretended {
    fn now(&self) -> Duration {
        self.step * self.reads.fetch_add(1, Ordering::Relaxed) as u32
    }

    fn host_threads(&self) -> Option<u64> {
        Some(self.threads)
    }
}

fn serial_queue(step: Duration, threads: u64) -> Arc<Queue> {
    Queue::new(true, Pretended { reads: AtomicU64::new(0), step, threads })
}

fn device(job: impl FnOnce(&Turn) + Send + 'static) -> Job {
    Job::Device(Box::new(job))
}

#[test]
fn jobs_run_after_their_dependencies() {
    let mut random = fastrand::Rng::with_seed(7);
    for serial in [false, true] {
        let queue = Queue::new(serial, RealSurroundings::default());
        let log = Arc::new(Mutex::new(Vec::new()));
        let ids: Vec<_> = (0..300).map(OperationId).collect();
        let mut edges = Vec::new();
        for &id in &ids {
            let after: Vec<_> = (0..id.0.min(2)).map(|_| OperationId(random.u64(..id.0))).collect();
            edges.extend(after.iter().map(|&earlier| (earlier, id)));
            let log = log.clone();
            if random.u8(..10) == 0 {
                queue.submit(id, &after, Job::Here);
                queue.run_here(id, &after, || lock(&log).push(id));
            } else {
                queue.submit(id, &after, device(move |_| lock(&log).push(id)));
            }
            queue.settle(id);
        }
        queue.wait(&ids);
        let log = lock(&log);
        let position = |id| log.iter().position(|logged| *logged == id).unwrap();
        assert!(edges.into_iter().all(|(earlier, later)| position(earlier) < position(later)));
        assert!(!serial || *log == ids);
        queue.stop();
    }
}

#[test]
fn two_spinning_kernels_hand_a_counter_back_and_forth() {
    let polls_in = |serial| {
        let queue = Queue::new(serial, RealSurroundings::default());
        let counter = Arc::new(AtomicU64::new(0));
        let polls = Arc::new(AtomicU64::new(0));
        for parity in [1, 0] {
            let counter = counter.clone();
            let polls = polls.clone();
            let id = OperationId(1 - parity);
            let play = move |turn: &Turn| {
                for expected in (parity..20).step_by(2) {
                    while counter.load(Ordering::SeqCst) != expected {
                        polls.fetch_add(1, Ordering::SeqCst);
                        assert_eq!(turn.await_change(PolledWord::Device, None), None);
                    }
                    counter.fetch_add(1, Ordering::SeqCst);
                    turn.share_progress();
                }
            };
            queue.submit(id, &[], device(play));
            queue.settle(id);
        }
        queue.wait(&[OperationId(0), OperationId(1)]);
        assert_eq!(counter.load(Ordering::SeqCst), 20);
        queue.stop();
        polls.load(Ordering::SeqCst)
    };
    polls_in(false);
    assert_eq!(polls_in(true), polls_in(true));
}

#[test]
fn a_serial_queue_lets_the_host_set_a_polled_flag_and_release_a_callback() {
    let queue = serial_queue(Duration::from_millis(50), 2);
    let flag = Arc::new(AtomicBool::new(false));
    let seen = flag.clone();
    let (release, released) = mpsc::channel();
    let poll = move |turn: &Turn| {
        let is_set = || seen.load(Ordering::SeqCst);
        while !is_set() && turn.await_change(PolledWord::Host, Some(&is_set)).is_none() {}
    };
    queue.submit(OperationId(0), &[], device(poll));
    queue.submit(OperationId(1), &[], Job::Callback(Box::new(move || released.recv().unwrap())));
    queue.settle(OperationId(1));
    assert!(!queue.are_finished(&[OperationId(0)]) && !queue.are_finished(&[OperationId(1)]));
    flag.store(true, Ordering::SeqCst);
    release.send(()).unwrap();
    queue.wait(&[OperationId(0), OperationId(1)]);
    queue.stop();
}

#[test]
fn a_host_that_sleeps_before_a_callback_starts_still_gets_to_release_it() {
    let queue = serial_queue(Duration::from_millis(50), 1);
    let (release, released) = mpsc::channel();
    let weak = Arc::downgrade(&queue);
    let until_the_host_sleeps = move |_: &Turn| while lock(&weak.upgrade().unwrap().state).listeners == 0 {};
    queue.submit(OperationId(0), &[], device(until_the_host_sleeps));
    queue.submit(OperationId(1), &[OperationId(0)], Job::Callback(Box::new(move || released.recv().unwrap())));
    queue.settle(OperationId(1));
    assert!(!queue.is_empty());
    release.send(()).unwrap();
    queue.wait(&[OperationId(1)]);
    queue.stop();
}

#[test]
fn a_deadlock_rests_on_the_clock_only_if_the_program_has_another_thread() {
    let verdict = |queue: Arc<Queue>, flag| {
        let (sender, verdict) = mpsc::channel();
        let spin = move |turn: &Turn| sender.send((0..).find_map(|_| turn.await_change(flag, None))).unwrap();
        queue.submit(OperationId(0), &[], device(spin));
        queue.wait(&[OperationId(0)]);
        queue.stop();
        verdict.recv().unwrap()
    };
    let after = |seconds| Some(Deadlock { grace: Some(Duration::from_secs(seconds)) });
    let leap = Duration::from_secs(10);
    assert_eq!(verdict(serial_queue(Duration::ZERO, 1), PolledWord::Host), Some(Deadlock { grace: None }));
    assert_eq!(verdict(serial_queue(leap, 2), PolledWord::Device), after(5));
    assert_eq!(verdict(serial_queue(leap, 2), PolledWord::Host), after(30));
}

/// Starts a kernel that counts its turns until `stop` is set.
fn start_working(queue: &Arc<Queue>, id: u64, stop: &Arc<AtomicBool>) -> Arc<AtomicU64> {
    let turns = Arc::new(AtomicU64::new(0));
    let counted = turns.clone();
    let stop = stop.clone();
    let work = move |turn: &Turn| {
        while !stop.load(Ordering::SeqCst) {
            turn.share_progress();
            counted.fetch_add(turn.give_way().into(), Ordering::SeqCst);
        }
    };
    queue.submit(OperationId(id), &[], device(work));
    queue.settle(OperationId(id));
    turns
}

#[test]
fn with_the_clock_stopped_working_kernels_get_one_turn_for_each_call() {
    let queue = serial_queue(Duration::ZERO, 1);
    let stop = Arc::new(AtomicBool::new(false));
    let turns = [0, 1].map(|id| start_working(&queue, id, &stop));
    (0..10).for_each(|_| queue.nudge());
    assert_eq!(turns.map(|turns| turns.load(Ordering::SeqCst)), [11, 10]);
    stop.store(true, Ordering::SeqCst);
    queue.wait(&[OperationId(0), OperationId(1)]);
    queue.stop();
}

#[test]
fn a_working_kernel_goes_on_beside_a_host_that_makes_no_call() {
    let queue = serial_queue(Duration::from_millis(50), 1);
    let stop = Arc::new(AtomicBool::new(false));
    start_working(&queue, 0, &stop);
    stop.store(true, Ordering::SeqCst);
    while !queue.is_empty() {
        std::thread::yield_now();
    }
    queue.stop();
}
