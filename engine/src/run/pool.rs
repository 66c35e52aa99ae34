//! The threads that share a run. They live as long as the simulation, and sleep at the barrier between runs.

use super::barrier::{Barrier, spin_until};
use super::conductor::{Conductor, Step};
use super::crew::Crew;
use super::island::Island;
use super::panics;
use super::post::Post;
use super::worker::{Window, Worker};
use crate::port::{Mail, Stride};
use crate::{EpochHook, Error, Result};
use crossbeam::atomic::AtomicCell;
use crossbeam::deque::{self, Steal, Stealer};
use crossbeam::utils::CachePadded;
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

const STACK_BYTES: usize = 8 << 20;

/// A thread's islands that have yet to run in this window. It takes from one end, and idle threads from the other.
type Queue = deque::Worker<Box<Island>>;

/// One thread's mail for another, by stride.
type Mailbox = CachePadded<Mutex<[Mail; 2]>>;

pub(super) struct Pool {
    shared: Arc<Shared>,
    queue: Queue,
    helpers: Vec<JoinHandle<()>>,
}

struct Shared {
    barrier: Barrier,
    /// Here while the threads run. With none, they end.
    conductor: Mutex<Option<Box<Conductor>>>,
    /// The next step and the number of the last window, or `None` to end the threads.
    order: RwLock<Option<(Step, u64)>>,
    hook: RwLock<Option<Arc<dyn EpochHook>>>,
    hook_failure: Mutex<Option<Error>>,
    /// Each thread's worker, on its way to or from the conductor.
    desks: Vec<CachePadded<AtomicCell<Option<Box<Worker>>>>>,
    /// By the parity of the window, then receiver, then sender: one window's mail is posted while the last one's is
    /// still being collected.
    mailboxes: Vec<Mailbox>,
    /// Each worker's mail, which whoever runs one of its islands reads.
    posts: Vec<CachePadded<RwLock<Post>>>,
    stealers: Vec<Stealer<Box<Island>>>,
    /// The last window whose islands each thread has queued. It only tells a thief whether to look yet.
    queued: Vec<CachePadded<AtomicU64>>,
}

impl Pool {
    /// Starts `threads - 1` helpers.
    pub fn new(threads: usize, islands: usize) -> Result<Pool> {
        let mut queues: Vec<Queue> = (0..threads).map(|_| Queue::new_lifo()).collect();
        let shared = Arc::new(Shared {
            barrier: Barrier::new(threads),
            conductor: Mutex::new(None),
            order: RwLock::new(None),
            hook: RwLock::new(None),
            hook_failure: Mutex::new(None),
            desks: (0..threads).map(|_| CachePadded::default()).collect(),
            mailboxes: (0..2 * threads * threads).map(|_| CachePadded::default()).collect(),
            posts: (0..threads).map(|_| RwLock::new(Post::new(islands)).into()).collect(),
            stealers: queues.iter().map(Queue::stealer).collect(),
            queued: (0..threads).map(|_| CachePadded::default()).collect(),
        });
        // A helper only goes to the barrier once all have started, so that a failure strands none there.
        let (mut helpers, mut starters) = (Vec::new(), Vec::new());
        for (index, queue) in (1..).zip(queues.split_off(1)) {
            let (starter, start) = mpsc::channel::<Arc<Shared>>();
            let work = move || start.into_iter().for_each(|shared| while shared.take_part(index, &queue).is_some() {});
            let helper =
                std::thread::Builder::new().name(format!("heddle-{index}")).stack_size(STACK_BYTES).spawn(work);
            helpers.push(helper.map_err(|error| format!("can't start {threads} threads: {error}"))?);
            starters.push(starter);
        }
        starters.into_iter().for_each(|starter| drop(starter.send(shared.clone())));
        Ok(Pool { shared, queue: queues.remove(0), helpers })
    }

    /// Runs on all the threads until a step that isn't work.
    pub fn run(&self, conductor: Box<Conductor>) -> (Box<Conductor>, Step) {
        self.shared.hook.write().clone_from(&conductor.hook);
        *self.shared.conductor.lock() = Some(conductor);
        let step = self.shared.take_part(0, &self.queue);
        self.shared.conductor.lock().take().zip(step).expect("the threads don't end while they have a conductor")
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.shared.take_part(0, &self.queue);
            self.helpers.drain(..).for_each(|helper| drop(helper.join()));
        }
    }
}

impl Shared {
    /// Works as thread `index` until a step that isn't work, or `None` when the threads end.
    fn take_part(&self, index: usize, queue: &Queue) -> Option<Step> {
        loop {
            self.barrier.wait(|| self.conduct());
            let (step, number) = (*self.order.read())?;
            let Some(mut worker) = self.desks[index].take() else { return Some(step) };
            let start = Instant::now();
            match step {
                Step::Window(window) => self.run_window(&mut worker, index, queue, window, number),
                _ => self.commit(index),
            }
            worker.busy += start.elapsed();
            self.desks[index].store(Some(worker));
        }
    }

    /// The serial phase, on whichever thread reached the barrier last.
    fn conduct(&self) {
        *self.order.write() = self.conductor.lock().as_mut().map(|conductor| {
            conductor.crew.workers.extend(self.desks.iter().filter_map(|desk| desk.take()));
            conductor.note_hook(self.hook_failure.lock().take().map_or(Ok(()), Err));
            let last_window = conductor.meter.windows;
            let step = conductor.next_step(|crew| self.deliver_posted(crew, last_window));
            if matches!(step, Step::Window(_) | Step::Commit) {
                conductor.crew.workers.drain(..).zip(&self.desks).for_each(|(worker, desk)| desk.store(Some(worker)));
            }
            (step, conductor.meter.windows)
        });
    }

    /// The mailboxes in which `receiver` gets the mail of window `number`, by sender.
    fn mailboxes(&self, number: u64, receiver: usize) -> &[Mailbox] {
        let threads = self.desks.len();
        &self.mailboxes[(number as usize % 2 * threads + receiver) * threads..][..threads]
    }

    /// Moves the mail of window `number` for worker `index` into its post.
    fn collect_mail(&self, post: &mut Post, worker: &mut Worker, index: usize, number: u64) {
        worker.post_own_mail(post, index);
        for mailbox in self.mailboxes(number, index) {
            Stride::ALL.into_iter().zip(&mut *mailbox.lock()).for_each(|(stride, mail)| post.receive(stride, mail));
        }
    }

    fn deliver_posted(&self, crew: &mut Crew, number: u64) {
        for (index, worker) in crew.workers.iter_mut().enumerate() {
            let post = &mut *self.posts[index].write();
            self.collect_mail(post, worker, index, number);
            worker.deliver(post);
        }
    }

    fn run_window(&self, worker: &mut Worker, index: usize, queue: &Queue, window: Window, number: u64) {
        let mut post = self.posts[index].write();
        self.collect_mail(&mut post, worker, index, number - 1);
        worker.begin(window, &mut post);
        let post = RwLockWriteGuard::downgrade(post);
        while let Some(island) = worker.ready.pop() {
            queue.push(worker.release(island as usize));
        }
        self.queued[index].store(number, Ordering::Release);
        worker.run_all(&post, window, |_| queue.pop());
        for victim in (index + 1..self.posts.len()).chain(0..index) {
            // A thread that is late has the most to spare.
            spin_until(|| self.queued[victim].load(Ordering::Acquire) == number);
            while !self.stealers[victim].is_empty() {
                if let Steal::Success(mut island) = self.stealers[victim].steal() {
                    worker.run(&mut island, &self.posts[victim].read(), window);
                    worker.borrowed.push(island);
                }
            }
        }
        for receiver in (0..self.desks.len()).filter(|&receiver| receiver != index) {
            let bags = &mut worker.outbox.bags[Stride::Single.bag(receiver)..=Stride::Double.bag(receiver)];
            if !bags.iter().all(Mail::is_empty) {
                bags.swap_with_slice(&mut *self.mailboxes(number, receiver)[index].lock());
            }
        }
    }

    fn commit(&self, index: usize) {
        if let Some(hook) = &*self.hook.read()
            && let Err(error) = panics::catch(|| hook.parallel(index, self.desks.len()))
        {
            *self.hook_failure.lock() = Some(error);
        }
    }
}
