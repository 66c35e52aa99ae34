//! Random machines with tiny queues give one result, however they are run.

use crate::model::{finish, simulation};
use heddle_engine::{JobId, Outcome, Time};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn machines() -> impl Strategy<Value = Vec<String>> {
    let set =
        |path: &'static str, values: std::ops::Range<u32>| values.prop_map(move |value| format!("{path}={value}"));
    vec![
        set("net.latency", 1..70),
        set("net.back.latency", 20..70),
        set("epoch", 20..200),
        set("net.credits", 1..4),
        set("net.width", 4..64),
        set("clients", 1..8),
        set("client.outstanding", 1..24),
        set("client.picker.seed", 0..1000),
        set("server.count", 1..6),
        set("server.interval", 0..9),
        set("server.latency", 0..30),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn threads_pauses_and_checkpoints_change_nothing(machine in machines(), pause in 0..400u64) {
        let machine: Vec<&str> = machine.iter().map(String::as_str).collect();
        let mut reference = simulation(&machine, 1);
        let expected = finish(&mut reference);
        let clients = reference.graph().arrays()[0].nodes.len() as u64;
        prop_assert_eq!(expected.1.total("Client", "answers"), 40 * clients);
        prop_assert!(expected.2.iter().all(|link| link.messages == 40 * clients && link.received == link.messages));

        let mut paused = simulation(&machine, 5);
        paused.run(Time::from_nanoseconds(pause)).unwrap();
        let mut restored = simulation(&machine, 2);
        restored.restore(&paused.save().unwrap()).unwrap();
        prop_assert_eq!(&finish(&mut paused), &expected);
        prop_assert_eq!(&finish(&mut restored), &expected);
    }

    #[test]
    fn reading_statistics_on_the_way_changes_nothing(machine in machines(), threads in 1..4usize) {
        let machine: Vec<&str> = machine.iter().map(String::as_str).collect();
        let (mut watched, mut answers) = (simulation(&machine, threads), 0);
        while watched.run(watched.now() + Time(1)).unwrap() != Outcome::Idle {
            answers += watched.take_statistics(JobId(0), &[JobId(1)]).total("Client", "answers");
            answers += watched.take_statistics(JobId(1), &[]).total("Client", "answers");
            prop_assert_eq!(answers, watched.totals().total("Client", "answers"));
            let mut read_once = simulation(&machine, 1);
            read_once.restore(&watched.save().unwrap()).unwrap();
            prop_assert_eq!(watched.link_statistics(), read_once.link_statistics());
        }
        let ((_, totals, links), expected) = (finish(&mut watched), finish(&mut simulation(&machine, 1)));
        prop_assert_eq!((totals, links), (expected.1, expected.2));
    }

    #[test]
    fn the_window_changes_nothing(machine in machines(), window in 1..100u32) {
        let mut machine: Vec<&str> = machine.iter().map(String::as_str).collect();
        let expected = finish(&mut simulation(&machine, 1));
        let window = format!("window={window}");
        machine.push(&window);
        prop_assert_eq!(finish(&mut simulation(&machine, 2)), expected);
    }

    #[test]
    fn running_two_windows_at_a_time_changes_nothing(machine in machines()) {
        let with_epoch = |epoch: &str, threads| {
            let machine: Vec<&str> = machine.iter().map(String::as_str).chain(["window=1", epoch]).collect();
            let (_, totals, links) = finish(&mut simulation(&machine, threads));
            (totals, links)
        };
        prop_assert_eq!(with_epoch("epoch=500", 3), with_epoch("epoch=1", 1));
    }
}

#[test]
fn a_long_run_is_rebalanced_and_gives_the_same() {
    let machine = ["clients=9", "client.requests=20", "client[0..3].requests=1500"];
    let mut shared = simulation(&machine, 2);
    assert_eq!(finish(&mut shared), finish(&mut simulation(&machine, 1)));
    assert!(shared.host_statistics().workers.iter().all(|worker| worker.busy_seconds > 0.0));
}

#[test]
fn a_reset_forgets_the_past_and_aligns_the_clocks() {
    let (duration, fresh, _) = finish(&mut simulation(&[], 1));
    let mut used = simulation(&[], 2);
    used.run(Time::from_nanoseconds(10)).unwrap();
    let start = used.now();
    used.reset().unwrap();
    let (end, totals, _) = finish(&mut used);
    assert_eq!((end - start, totals), (duration, fresh));
}

#[test]
fn links_keep_their_traffic_over_a_reset_whether_it_was_read_or_not() {
    let [read, unread] = [true, false].map(|reads| {
        let mut used = simulation(&[], 1);
        used.run(Time::from_nanoseconds(100)).unwrap();
        if reads {
            assert!(used.link_statistics()[0].messages > 0);
        }
        used.reset().unwrap();
        finish(&mut used).2
    });
    assert_eq!(read, unread);
    assert!(read[0].messages > 3 * 40);
}

#[test]
fn a_checkpoint_of_another_machine_is_refused() {
    let state = simulation(&[], 1).save().unwrap();
    let error = |machine: &[&str], state: &[u8]| simulation(machine, 1).restore(state).unwrap_err().to_string();
    assert!(error(&["clients=4"], &state).contains("has 5 components, and this one 6"));
    assert!(error(&["net.pattern=Blocks"], &state).contains("other links"));
    assert!(error(&[], &state[..state.len() / 2]).contains("can't be saved or restored"));
}
