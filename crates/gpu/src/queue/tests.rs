use std::sync::mpsc;

use super::*;

fn device(job: impl FnOnce(&Turn) + Send + 'static) -> Job {
    Job::Device(Box::new(job))
}

#[test]
fn jobs_run_after_their_dependencies() {
    let mut random = fastrand::Rng::with_seed(7);
    for serial in [false, true] {
        let queue = Queue::new(serial);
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
        let queue = Queue::new(serial);
        let (counter, polls) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
        for parity in [1, 0] {
            let (counter, polls, id) = (counter.clone(), polls.clone(), OperationId(1 - parity));
            let play = move |turn: &Turn| {
                for expected in (parity..20).step_by(2) {
                    let mut progressed = true;
                    while counter.load(Ordering::SeqCst) != expected {
                        polls.fetch_add(1, Ordering::SeqCst);
                        assert!(turn.await_change(std::mem::take(&mut progressed), false));
                    }
                    counter.fetch_add(1, Ordering::SeqCst);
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
    let queue = Queue::new(true);
    let flag = Arc::new(AtomicBool::new(false));
    let (seen, (release, released)) = (flag.clone(), mpsc::channel());
    let poll = move |turn: &Turn| while !seen.load(Ordering::SeqCst) && turn.await_change(false, true) {};
    queue.submit(OperationId(0), &[], device(poll));
    queue.submit(OperationId(1), &[], Job::Callback(Box::new(move || released.recv().unwrap())));
    queue.settle(OperationId(1));
    assert!(!queue.are_finished(&[OperationId(0)]) && !queue.are_finished(&[OperationId(1)]));
    flag.store(true, Ordering::SeqCst);
    release.send(()).unwrap();
    queue.wait(&[OperationId(0), OperationId(1)]);
    queue.stop();
}
