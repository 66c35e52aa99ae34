use super::{assert_near, machine, run, wire};

/// Tiny buffers everywhere.
const TIGHT: &str = "credits: 1";

pub fn ring_links(two_way: bool, limits: &str) -> String {
    let forward = format!(r#"next: (from: "router.next", to: "router.from_previous", pattern: Ring, {limits}),"#);
    let back = format!(r#"previous: (from: "router.from_next", to: "router.previous", pattern: Ring, {limits}),"#);
    if two_way { forward + &back } else { forward }
}

pub fn mesh_links(columns: u32, limits: &str) -> String {
    let links = [
        ("east", "from_west", "Rows"),
        ("from_east", "west", "Rows"),
        ("south", "from_north", "Columns"),
        ("from_south", "north", "Columns"),
    ];
    let link = |(from, to, pattern)| {
        format!(
            r#"{from}: (from: "router.{from}", to: "router.{to}", pattern: {pattern}(columns: {columns}), {limits}),"#
        )
    };
    links.map(link).concat()
}

/// One generator at router 0, and one memory at router `far`.
fn across(routers: &str, links: &str, far: u32) -> String {
    let ends = wire("source", "traffic.memory", "router[0].upstream", "AllToAll")
        + &wire("sink", &format!("router[{far}].downstream"), "memory.upstream", "AllToAll");
    machine(&format!("traffic: Traffic(requests: 2000), router: {routers}, memory: IdealMemory"), &(ends + links))
}

#[test]
fn idle_latency_counts_the_hops_of_the_shortest_path() {
    let latency = |text: String| run(&text, &["traffic.pattern=PointerChase", "traffic.requests=5"]).latency(1.0);
    // Each way, a router takes two cycles and a wire one.
    let of_hops = |hops: u64| 2 * (2 * (hops + 1) + hops + 2);
    assert_eq!(latency(across("RingRouter(count: 8)", &ring_links(false, TIGHT), 6)), of_hops(6));
    assert_eq!(latency(across("RingRouter(count: 8)", &ring_links(true, TIGHT), 6)), of_hops(2));
    assert_eq!(latency(across("MeshRouter(count: 12)", &mesh_links(4, TIGHT), 11)), of_hops(5));
}

#[test]
fn a_path_carries_a_flit_a_cycle() {
    let mesh = across("MeshRouter(count: 4)", &mesh_links(2, "credits: 16"), 3);
    assert_near(run(&mesh, &[]).bytes_per_cycle(), 32.0, 0.01);
    assert_near(run(&mesh, &["router.flit=48"]).bytes_per_cycle(), 128.0 / 3.0, 0.01);
}

#[test]
fn a_mesh_goes_along_the_row_first_in_both_directions() {
    let corner = run(&across("MeshRouter(count: 4)", &mesh_links(2, TIGHT), 3), &["traffic.requests=10"]);
    let passed = |router| ["requests", "replies"].map(|name| corner.total(router, name));
    assert_eq!([passed("router[1]"), passed("router[2]")], [[10, 0], [0, 10]]);
}

#[test]
fn saturated_rings_and_meshes_never_deadlock() {
    let networks = [
        ("RingRouter", ring_links(false, TIGHT)),
        ("RingRouter", ring_links(true, TIGHT)),
        ("MeshRouter", mesh_links(3, TIGHT)),
    ];
    for (kind, links) in networks {
        let components = format!(
            "traffic: Traffic(count: 9, pattern: Random, requests: 150, writes: 0.4), memory: IdealMemory(count: 9),
            router: {kind}(count: 9, buffer: 2)"
        );
        let ends = wire("source", "traffic.memory", "router.upstream", "OneToOne")
            + &wire("sink", "router.downstream", "memory.upstream", "OneToOne");
        let all = run(&machine(&components, &(ends + &links)), &[]);
        assert_eq!(all.total("memory", "bytes_read") + all.total("memory", "bytes_written"), 9 * 150 * 128);
    }
}

#[test]
fn a_crossbar_gives_each_peer_its_own_wire_and_an_ideal_network_has_no_limit() {
    let switched = |switch: &str| {
        let components =
            format!("traffic: Traffic(count: 4, requests: 2000), switch: {switch}, memory: IdealMemory(count: 8)");
        let links = wire("above", "traffic.memory", "switch.upstream", "AllToAll")
            + &wire("below", "switch.downstream", "memory.upstream", "AllToAll");
        run(&machine(&components, &links), &["traffic.outstanding=32"]).bytes_per_cycle()
    };
    assert_near(switched("Crossbar"), 4.0 * 32.0, 0.01);
    assert_near(switched("IdealNetwork"), 4.0 * 128.0, 0.01);
}
