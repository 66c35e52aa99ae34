//! A crate from `heddle new-plugin` builds outside the workspace, with every example in it.

use std::fs;
use std::path::Path;
use std::process::Command;

use heddle_tests::Program;

use crate::session::{Session, per_kernel};

/// Copies the examples, and the warp scheduler of the docs, into the crate as its own modules.
fn add_examples(source: &Path) {
    let mut library = fs::read_to_string(source.join("lib.rs")).unwrap();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/src")).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        if module != "lib" && module != "main" {
            fs::copy(&path, source.join(path.file_name().unwrap())).unwrap();
            library += &format!("mod {module};\n");
        }
    }
    let scheduler = include_str!("../../docs/plugins.md").split("```").find_map(|block| block.strip_prefix("rust"));
    fs::write(source.join("oldest_first.rs"), scheduler.unwrap()).unwrap();
    fs::write(source.join("lib.rs"), library + "mod oldest_first;\n").unwrap();
}

#[test]
fn the_first_three_examples_are_under_100_lines() {
    for name in ["fair_share", "bimodal_insertion", "read_combiner"] {
        let text = fs::read_to_string(format!("{}/../examples/src/{name}.rs", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(text.lines().count() < 100, "{name}");
    }
}

#[test]
fn a_new_plugin_builds_passes_its_test_and_runs_kernels() {
    let session = Session::new();
    session.heddle("new-plugin idea").succeeds();
    session.heddle("new-plugin idea").fails_saying(&["idea exists"]);
    add_examples(&session.path("idea/src"));

    // Unoptimised code builds several times sooner, and a folder that is kept makes the next run quick.
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugin");
    for action in ["build", "test --lib"] {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(action.split(' '))
            .args(["--offline", "--manifest-path", "idea/Cargo.toml", "--target-dir"])
            .arg(&target);
        let built = session
            .start(cargo.env("CARGO_PROFILE_DEV_OPT_LEVEL", "0").env("CARGO_INCREMENTAL", "0"))
            .wait()
            .succeeds();
        assert!(action == "build" || built.stdout.contains("1 passed"), "{}", built.stdout);
    }
    let plugin = |words: &str, program: &[&Path]| {
        let mut command = Command::new(target.join("debug/idea-plugin"));
        session.start(command.args(words.split(' ')).args(program)).wait().succeeds()
    };
    plugin("components Delay Bimodal FairShare OldestFirst ReadCombiner", &[]);
    plugin("topology check idea/gpu.ron", &[]);
    plugin("bench Delay --pattern pointer-chase --set traffic.requests=10", &[]);

    if cfg!(nvcc) {
        let program = Program::new("workloads", "saxpy");
        let run = "run --gpu idea/gpu.ron --set sm.scheduler=FairShare --set l2.replacement=Bimodal --stats s.json --";
        let printed = plugin(run, &[&program.build(), Path::new("small")]).stdout;
        program.compare(Some("small"), &printed).unwrap();
        let components = per_kernel(&session.statistics("s.json"), "components");
        assert!(components[0]["delay"]["counters"]["requests"].as_u64().unwrap() > 0);
    }
}
