//! `heddle sweep`, on this machine and through Slurm.

use std::collections::BTreeMap;
use std::process::Command;

use heddle_tests::Program;

use crate::launch_files::{SCALE_RON, with_scale};
use crate::session::{Session, wait_until};

const AWKWARD: &str = r#"=a "b" 'c' $HOME `d` %j \ <e>"#;

/// A launch file, a recording of two parts, a program that prints its argument, and one that fails.
fn with_study() -> Session {
    let session = with_scale();
    session.write("both.ron", r#"(format: 1, parts: ["scale.ron", "scale.ron"])"#);
    let programs = format!(
        r#"[(name: {AWKWARD:?}, command: ["printf", "%s", {AWKWARD:?}]), (name: "broken", command: ["sh", "-c", "echo oops >&2; exit 3"])]"#
    );
    let vary = r#"[(path: "clocks.core", values: ["1000MHz", "500MHz"]), (path: "sms", values: [2])]"#;
    let files = r#"["scale.ron", "both.ron"]"#;
    session.write(
        "study.ron",
        format!(
            "(format: 1, gpus: [\"tiny\"], vary: {vary}, programs: {programs}, launch_files: {files}, split: true)"
        ),
    );
    session
}

/// The rows of a sweep's table, without the host's times.
fn results(session: &Session, out: &str) -> Vec<BTreeMap<String, String>> {
    let mut table = csv::Reader::from_path(session.path(out).join("results.csv")).unwrap();
    let mut rows: Vec<BTreeMap<String, String>> = table.deserialize().map(Result::unwrap).collect();
    rows.iter_mut().for_each(|row| drop(row.remove("host_seconds").unwrap()));
    rows
}

#[test]
fn a_sweep_tabulates_every_point_and_repeats_only_what_failed_or_changed() {
    let session = with_study();
    session.heddle("sweep study.ron --out out").fails_saying(&[
        "8 points, 10 jobs, 10 to run",
        "broken on tiny",
        "exit status: 3",
        "| oops",
    ]);
    let rows = results(&session, "out");
    let column = |name: &str| rows.iter().map(|row| &*row[name]).collect::<Vec<_>>();
    assert_eq!(column("status"), ["ok", "ok", "failed", "failed", "ok", "ok", "ok", "ok"]);
    assert_eq!(column("launches"), ["0", "0", "", "", "2", "2", "4", "4"]);
    assert_eq!(rows[0]["workload"], format!("'{AWKWARD}"));
    assert_eq!(session.read(&format!("out/{}/stdout.txt", rows[0]["jobs"])), AWKWARD);
    assert!(rows[4]["speedup"] == "1.0000" && rows[5]["speedup"].parse::<f64>().unwrap() < 0.9, "{rows:?}");
    assert!(session.read("out/speedups.svg").contains("&lt;e&gt;"));

    session.heddle("sweep study.ron --out out").fails_saying(&["2 to run"]);
    assert_eq!(results(&session, "out"), rows);
    session.write("scale.ron", format!("{SCALE_RON}\n"));
    session.heddle("sweep study.ron --out out").fails_saying(&["8 to run"]);
}

#[test]
fn a_value_that_the_topology_refuses_fails_its_point_alone() {
    let session = with_scale();
    session
        .heddle("sweep --gpu tiny --vary clocks.core=1GHz,fast --launch scale.ron --out out")
        .fails_saying(&["fast failed", "log.txt"]);
    assert_eq!(results(&session, "out").iter().map(|row| &*row["status"]).collect::<Vec<_>>(), ["ok", "failed"]);
    session.heddle("sweep --out out").fails_saying(&["nothing to run"]);
    session.heddle("sweep --gpu tiny --gpu tiny --out out -- true").fails_saying(&["listed twice"]);
    session.heddle("sweep --out scale.ron/out -- true").fails_saying(&["can't write in"]);
}

#[test]
#[cfg_attr(not(slurm), ignore = "needs a Slurm cluster: see .ci/slurm")]
fn slurm_gives_the_results_of_a_local_sweep() {
    let session = with_study();
    session.heddle("sweep study.ron --out local").fails_saying(&["| oops"]);
    session
        .heddle("sweep study.ron --out cluster%j --slurm --partition absent")
        .fails_saying(&["sbatch failed", "partition"]);
    session
        .heddle("sweep study.ron --out cluster%j --slurm --partition batch --time 10 --mem 500M")
        .fails_saying(&["| oops"]);
    let rows = results(&session, "cluster%j");
    assert_eq!(rows, results(&session, "local"));
    assert_eq!(session.read(&format!("cluster%j/{}/stdout.txt", rows[0]["jobs"])), AWKWARD);
}

#[test]
#[cfg_attr(not(all(slurm, nvcc)), ignore = "needs nvcc, and a Slurm cluster: see .ci/slurm")]
fn a_job_that_is_pre_empted_or_out_of_time_resumes_from_its_checkpoint() {
    let (session, program) = (Session::new(), Program::new("long", "streams").build());
    session.heddle_on("sweep --gpu tiny --out local", &program, &[]).succeeds();
    let job = format!("cluster/{}", results(&session, "local")[0]["jobs"]);
    // While this file exists, the program waits after its second round.
    session.write("hold", "");
    let sweep = session.start(&mut session.command_on("sweep --gpu tiny --out cluster --slurm", &program, &[]));
    let log = || std::fs::read_to_string(session.path(&job).join("log.txt")).unwrap_or_default();

    // Slurm pre-empts a job by requeueing it. A limit of a minute is so near that Slurm warns of it at once.
    for (round, interruption) in [(1, "requeue ID"), (2, "update JobId=ID TimeLimit=1")] {
        wait_until("the job is held", || log().matches("holding").count() == round);
        let words = interruption.replace("ID", &session.read("job-id"));
        assert!(Command::new("scontrol").args(words.split_whitespace()).status().unwrap().success());
        wait_until("the job has saved", || log().matches("saved a checkpoint").count() == round);
    }
    std::fs::remove_file(session.path("hold")).unwrap();
    sweep.wait().succeeds();
    assert_eq!(log().matches("resumed after 6 kernels").count(), 2, "{}", log());
    assert_eq!(results(&session, "cluster"), results(&session, "local"));
}
