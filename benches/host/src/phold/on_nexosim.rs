use std::time::{Duration, Instant};

use nexosim::model::{Context, Model, schedulable};
use nexosim::ports::Output;
use nexosim::simulation::{Mailbox, SimInit};
use nexosim::time::MonotonicTime;
use serde::{Deserialize, Serialize};

use crate::{LOOKAHEAD, NANOSECONDS, PROCESSES, Run, Token};

/// Where each process leaves its count when the simulation drops it.
static RECEIVED: std::sync::Mutex<u64> = std::sync::Mutex::new(0);

#[derive(Serialize, Deserialize)]
struct Process {
    index: usize,
    outputs: Vec<Output<Token>>,
    received: u64,
}

#[Model]
impl Process {
    #[nexosim(init)]
    async fn init(&mut self, context: &Context<Self>) {
        Token::first(self.index).for_each(|token| Self::hold(token, context));
    }

    fn input(&mut self, token: Token, context: &Context<Self>) {
        self.received += 1;
        Self::hold(token.next(), context);
    }

    /// Connections take no time here, so the lookahead is part of the hold.
    fn hold(token: Token, context: &Context<Self>) {
        let delay = Duration::from_nanos(LOOKAHEAD + token.hold());
        context.schedule_event(delay, schedulable!(Self::pass_on), token).unwrap();
    }

    #[nexosim(schedulable)]
    async fn pass_on(&mut self, token: Token) {
        self.outputs[token.destination()].send(token).await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        *RECEIVED.lock().unwrap() += self.received;
    }
}

pub fn run(threads: usize) -> Run {
    let mailboxes: Vec<Mailbox<Process>> = (0..PROCESSES).map(|_| Mailbox::with_capacity(128)).collect();
    let output_to = |mailbox: &Mailbox<Process>| {
        let mut output = Output::default();
        output.connect(Process::input, mailbox);
        output
    };
    let process = |index| Process { index, outputs: mailboxes.iter().map(output_to).collect(), received: 0 };
    let processes: Vec<Process> = (0..PROCESSES).map(process).collect();
    let add = |bench: SimInit, (process, mailbox)| bench.add_model(process, mailbox, "process");
    let bench = processes.into_iter().zip(mailboxes).fold(SimInit::with_num_threads(threads), add);
    let mut simulation = bench.init(MonotonicTime::EPOCH).unwrap();
    let start = Instant::now();
    simulation.step_until(Duration::from_nanos(NANOSECONDS - 1)).unwrap();
    let elapsed = start.elapsed();
    drop(simulation);
    (std::mem::take(&mut *RECEIVED.lock().unwrap()), elapsed)
}
