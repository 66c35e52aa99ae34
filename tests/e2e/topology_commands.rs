//! `heddle topology` and `heddle components`.

use crate::session::Session;

/// A made-up GPU, saved as Windows would.
const CONFIGURATION: &str = "\u{feff}# A title\r
-gpgpu_n_clusters 3\r
-gpgpu_n_cores_per_cluster 2   # so six SMs\r
-gpgpu_n_mem 5\r
-gpgpu_n_sub_partition_per_mchannel 2\r
-gpgpu_clock_domains 1200.0:1200.0:1000.0:900.0\r
-gpgpu_shader_core_pipeline 1536:32\r
-gpgpu_num_sched_per_core 2\r
-gpgpu_scheduler lrr\r
-gpgpu_num_sp_units 2\r
-ptx_opcode_initiation_fp 1,2,1,2,4\r
-gpgpu_cache:dl1 N:32:128:4,L:L:m:N:H,S:64:8,8\r
-gpgpu_shmem_size 49152\r
-gpgpu_cache:dl2 S:64:128:8,F:B:m:L:P,A:96:4,32:0,32\r
-gpgpu_l2_rop_latency 100\r
-gpgpu_dram_buswidth 16\r
-gpgpu_dram_burst_length 2\r
-dram_data_command_freq_ratio 2\r
-gpgpu_dram_timing_opt \"nbk=16:CCD=1:RCD=18:\r
                        CL=9:nbkgrp=4:CCDL=2\"\r
-gpgpu_num_reg_banks 16\r
";

/// The value at `path` in the output of `heddle topology show`.
fn shown<'a>(page: &'a str, path: &str) -> &'a str {
    let value = page.lines().find_map(|line| line.trim_start().strip_prefix(path)?.strip_prefix("  "));
    value.unwrap_or_else(|| panic!("no {path} in {page}")).trim()
}

#[test]
fn every_listed_gpu_is_sound_and_can_be_drawn() {
    let session = Session::new();
    let list = session.heddle("topology list").succeeds().stdout;
    let names: Vec<&str> = list.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(["v100", "a100", "h100", "h200", "chiplet", "mesh", "tiny"].iter().all(|name| names.contains(name)));
    for name in names {
        assert!(session.heddle(&format!("topology check {name}")).succeeds().stdout.contains("is sound"));
        assert!(session.heddle(&format!("topology draw {name}")).succeeds().stdout.contains("sm × "));
    }
}

#[test]
fn a_short_extension_changes_the_peaks() {
    let session = Session::new();
    session.write("big.ron", r#"(format: 1, extends: "h100", parameters: (l2_size: "2 * l2_size"))"#);
    let page = session.heddle("topology show big.ron --all --set sms=66").succeeds().stdout;
    // The data sheet has 66.9 TFLOP/s for 132 SMs, and 3352 GB/s.
    assert_eq!(
        ["FP32", "L2", "Memory bandwidth"].map(|peak| shown(&page, peak)),
        ["33.5 TFLOP/s", "100.00 MiB", "3352 GB/s"]
    );
    assert!(page.contains("window of 96 cycles") && page.contains("sm[65] (Sm), island"));
}

#[test]
fn a_mistake_is_refused_with_its_place() {
    let session = Session::new();
    session.write("typo.ron", "(\n format: 1,\n extends: \"tiny\",\n components: (l2: (wayz: 8)),\n)");
    session.heddle("topology check typo.ron").fails_saying(&["typo.ron:4", "did you mean `ways`?"]);
    session.heddle("topology check h10").fails_saying(&["did you mean `h100`?"]);
    session.heddle("topology check tiny --set l2.ways=7").fails_saying(&["l2[0]", "whole sets"]);
    session.heddle("topology check tiny --set crossbar.pattern=Blocks").fails_saying(&["sm[0]", "dram[1]"]);
    session.heddle("topology check tiny --set channels.latncy=9").fails_saying(&["did you mean `latency`?"]);
    session.heddle("topology check tiny --set sms.count=9").fails_saying(&["unknown path"]);
    session.heddle("topology check h100 --set channels=20480").fails_saying(&["20480 memories", "past the limit"]);
}

#[test]
fn a_link_can_be_set_though_a_parameter_has_its_name() {
    let page =
        Session::new().heddle("topology show h100 --set channels.latency=200 --set channels=40").succeeds().stdout;
    assert_eq!(["links.channels.latency", "dram.count"].map(|path| shown(&page, path)), ["200 cycles", "40"]);
}

#[test]
fn a_machine_of_1024_sms_runs() {
    let large = "--set sms=1024 --set slices=512 --set channels=512 --set l2_size=320MiB --set memory_size=128GiB";
    Session::with_small_demo().heddle(&format!("launch demo.ron {large}")).succeeds().says(&["checks passed"]);
}

#[test]
fn a_name_stays_text_in_a_drawing() {
    let session = Session::new();
    session.write("odd.ron", r#"(format: 1, extends: "tiny", name: "<b> & co")"#);
    session.heddle("topology draw odd.ron -o odd.svg").succeeds();
    assert!(session.read("odd.svg").contains("&lt;b&gt; &amp; co") && !session.read("odd.svg").contains("<b>"));
}

#[test]
fn a_gpgpu_sim_configuration_is_imported_with_a_list_of_what_is_not() {
    let session = Session::new();
    session.write("gpgpusim.config", CONFIGURATION);
    let imported = session.heddle("topology import gpgpusim.config -o old.ron").succeeds();
    assert!(!imported.says(&["not carried over", "-gpgpu_num_reg_banks 16"]).stderr.contains("n_clusters"));
    let page = session.heddle("topology show old.ron").succeeds().stdout;
    for (path, value) in [
        ("sm.count", "6"),
        ("sm.warps", "48"),
        ("sm.scheduler", "RoundRobin"),
        ("sm.pipes.fp32.lanes", "16"),
        ("sm.l1.size", "64 KiB"),
        ("L2", "640.00 KiB"),
        ("l2.replacement", "Fifo"),
        ("Memory bandwidth", "144 GB/s"),
        ("links.crossbar.latency", "50 cycles"),
    ] {
        assert_eq!(shown(&page, path), value, "{path}");
    }
    assert!(shown(&page, "dram.standard").contains("activate_to_column: \"20"));

    session.write("long.config", CONFIGURATION.replace("burst_length 2", "burst_length 32"));
    session.heddle("topology import long.config").succeeds().says(&["a burst has 128 bytes, not 512"]);
    session.write("bad.config", CONFIGURATION.replace("S:64:128:8,", "S:64,"));
    session.heddle("topology import bad.config").fails_saying(&["bad.config:14", "gpgpu_cache:dl2"]);
    session.heddle("topology import old.ron").fails_saying(&["old.ron:1", "expected an option"]);
}

#[test]
fn components_describe_themselves() {
    let session = Session::new();
    let page = session.heddle("components Dram replacement").succeeds().stdout;
    assert!(["receives Request", "read_queue", "dram__bytes_read.sum", "Srrip"].iter().all(|part| page.contains(part)));
    session.heddle("components Drum").fails_saying(&["did you mean `Dram`?"]);
}

#[test]
fn the_reference_page_is_fresh() {
    let page = Session::new().heddle("components --markdown").succeeds().stdout;
    let is_fresh = page == include_str!("../../docs/components.md");
    assert!(is_fresh, "run `cargo run -- components --markdown > docs/components.md`");
}

#[test]
fn the_manuals_topologies_are_sound() {
    let session = Session::new();
    for block in include_str!("../../docs/topologies.md").split("```").filter_map(|block| block.strip_prefix("ron\n")) {
        session.write("example.ron", block);
        session.heddle("topology check example.ron").succeeds();
    }
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn one_binary_runs_on_every_built_in_gpu_that_has_its_units() {
    let (session, scan) = (Session::new(), heddle_tests::Program::new("workloads", "scan"));
    for gpu in ["v100", "a100", "h200", "chiplet", "mesh", "tiny"] {
        let [alone, others @ ..] = [1, 2, 5].map(|threads| {
            crate::recorded_outputs::check(
                &session,
                &scan,
                Some("small"),
                &format!("--gpu {gpu} --threads {threads} --stats s.json"),
            );
            session.statistics("s.json")
        });
        assert!(others.iter().all(|other| *other == alone), "{gpu}");
    }
    let gemm = heddle_tests::Program::new("workloads", "gemm_mma").build();
    session
        .heddle_on("run --gpu v100", gemm, &["small"])
        .fails_saying(&["has PTX for sm_90", "needs a path for asynchronous copies"]);
}
