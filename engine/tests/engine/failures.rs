//! A run that goes wrong says where.

use crate::model::{graph, simulation};
use heddle_engine::{Outcome, Services, Simulation, Threads, Time};

fn deadlock(fault: &str) -> String {
    let mut simulation = simulation(&[fault, "client.outstanding=8"], 1);
    assert_eq!(simulation.run(Time::NEVER).unwrap(), Outcome::Idle);
    simulation.deadlock().unwrap().to_string()
}

#[test]
fn a_deadlock_names_the_ports() {
    let report = deadlock("server[1].fault=Deaf");
    assert!(report.contains("server[1].clients has not received 6 queued, the first from client["), "{report}");
    assert!(report.contains("client[2].servers waits for room at server[1].clients"), "{report}");
}

#[test]
fn a_lost_message_names_who_waits() {
    assert!(deadlock("server[0].fault=Forgetful").contains("client[1] waits for 8 answers"));
}

#[test]
fn a_panic_or_an_error_names_the_component_and_the_cycle() {
    for (fault, cause) in [("Panicky", "model.rs"), ("Panicky", "out of tea"), ("Failing", "out of coffee")] {
        for threads in [1, 3] {
            let mut simulation = simulation(&[&format!("server[1].fault={fault}")], threads);
            let error = simulation.run(Time::NEVER).unwrap_err().to_string();
            assert!(error.starts_with("server[1] (Server), at cycle 2") && error.contains(cause), "{error}");
            assert_eq!(simulation.run(Time::NEVER).unwrap_err().to_string(), error);
        }
    }
}

#[test]
fn a_refused_parameter_names_the_component_and_its_line() {
    let built = Simulation::new(graph(&["client.outstanding=0"]).unwrap(), Services::default(), Threads::up_to(1));
    let error = built.err().unwrap().to_string();
    assert!(error.contains("client[0] (Client): `outstanding` must be") && error.contains("machine.ron:6"), "{error}");
}
