use super::{assert_near, machine, run, wire};

fn channels(count: u32) -> String {
    let components = format!("traffic: Traffic(requests: 4000), dram: Dram(count: {count})");
    machine(&components, &wire("bus", "traffic.memory", "dram.upstream", "AllToAll"))
}

#[test]
fn idle_latency_is_the_sum_of_the_commands() {
    let settings = ["traffic.pattern=PointerChase", "traffic.requests=400", "dram.standard.refresh=0"];
    let chase = |footprint| run(&channels(1), &[&settings[..], &[footprint]].concat());
    // Two wires, tCL and four bursts of two cycles; then tRCD; then tRP.
    let (hit, empty, conflict) = (2 + 14 + 8, 2 + 14 + 8 + 14, 2 + 14 + 8 + 28);
    let one_row = chase("traffic.footprint=1 KiB");
    assert_eq!((one_row.latency(0.5), one_row.latency(1.0)), (hit, empty));
    assert_eq!((one_row.total("dram", "row_hits"), one_row.total("dram", "row_misses")), (399, 1));
    assert_eq!(chase("traffic.footprint=1 GiB").latency(0.5), conflict);
}

#[test]
fn a_stream_gets_the_bus_less_a_refresh_of_all_banks() {
    let hbm = 1.0 - 260.0 / 3900.0;
    let standards = [("Hbm2", 32.0 * hbm), ("Hbm2e", 32.0 * hbm), ("Hbm3", 16.0 * hbm), ("Hbm3e", 16.0 * hbm)];
    for (standard, peak) in standards.into_iter().chain([("Gddr6", 16.0 * (1.0 - 120.0 / 1900.0))]) {
        for writes in ["traffic.writes=0", "traffic.writes=1"] {
            let stream = run(&channels(1), &[&format!("dram.standard={standard}"), writes]);
            assert_near(stream.bytes_per_cycle(), peak, 0.03);
        }
    }
}

#[test]
fn refreshing_banks_in_turn_hides_most_of_that() {
    assert_near(
        run(&channels(1), &["traffic.outstanding=512", "dram.standard.refresh_groups=16"]).bytes_per_cycle(),
        16.0,
        0.025,
    );
}

#[test]
fn without_refresh_a_stream_gets_the_whole_bus() {
    assert_near(run(&channels(1), &["dram.standard.refresh=0"]).bytes_per_cycle(), 16.0, 0.005);
}

#[test]
fn scattered_sectors_are_bound_by_the_activation_window() {
    let settings =
        ["traffic.pattern=Random", "traffic.size=32", "dram.standard=Hbm3(four_activate_window: 20, refresh: 0)"];
    assert_near(run(&channels(1), &settings).bytes_per_cycle(), 4.0 * 32.0 / 20.0, 0.03);
}

#[test]
fn reordering_finds_row_hits() {
    let scheduled = |scheduler| run(&channels(1), &["traffic.pattern=Random", "traffic.footprint=256 KiB", scheduler]);
    let (in_order, reordered) = (scheduled("dram.scheduler=Fcfs"), scheduled("dram.scheduler=FrFcfs"));
    assert!(reordered.total("dram", "row_hits") > in_order.total("dram", "row_hits"));
    assert!(reordered.bytes_per_cycle() > 1.1 * in_order.bytes_per_cycle());
}

#[test]
fn gathering_writes_saves_turnarounds() {
    let mixed = |queue| run(&channels(1), &["traffic.pattern=Random", "traffic.writes=0.5", queue]).bytes_per_cycle();
    assert!(mixed("dram.write_queue=64") > 1.3 * mixed("dram.write_queue=1"));
}

#[test]
fn hashing_spreads_a_stride_that_a_linear_map_sends_to_one_channel() {
    let strided = |map| run(&channels(4), &["traffic.pattern=Strided", "traffic.stride=2 KiB", map]);
    let (linear, hashed) = (strided("addresses.map=Linear"), strided("addresses.map=Hashed"));
    assert_eq!(linear.total("dram[0]", "bytes_read"), 4000 * 128);
    assert_near(hashed.total("dram[0]", "bytes_read") as f64, 1000.0 * 128.0, 0.1);
    assert!(hashed.bytes_per_cycle() > 3.3 * linear.bytes_per_cycle());
}
