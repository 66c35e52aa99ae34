//! The topology language.

use crate::model::{MACHINE, graph};
use heddle_engine::{Graph, Result, Topology};

const DIES: &str = r#"(
    format: 1,
    parameters: (dies: 3),
    groups: (
        Die: (
            parameters: (clients: 1),
            components: (client: Client(count: clients, requests: "10 * die_index + index"), server: Server),
            links: (local: (from: "client.servers", to: "server.clients", latency: 2)),
        ),
    ),
    components: (die: Die(count: dies, clients: "index + 1")),
    links: (
        remote: (each: (i: dies, j: i), from: "die[i].client[0].servers", to: "die[j].server.clients", latency: "50 ns"),
    ),
)"#;

fn setting(graph: &Graph, path: &str) -> String {
    graph.settings().into_iter().find(|setting| setting.0 == path).unwrap_or_else(|| panic!("no {path}")).1
}

fn extension(body: &str) -> Result<Graph> {
    let text = format!("(format: 1, extends: \"machine\",\n{body})");
    Topology::parse_with("extension.ron", &text, &[("machine", MACHINE)])?.expand()
}

#[track_caller]
fn assert_refused(result: Result<Graph>, expected: &[&str]) {
    let error = result.err().expect("it is refused").to_string();
    assert!(expected.iter().all(|part| error.contains(part)), "{error}");
}

#[test]
fn groups_arrays_and_repeated_links_expand() {
    let mut topology = Topology::parse("dies.ron", DIES).unwrap();
    topology.set("die[1].server.latency=3 ns").unwrap();
    let graph = topology.expand().unwrap();
    let peers = graph.find("die[0].server").unwrap().peers("clients").iter().map(|peer| graph.node(peer.node).path());
    assert_eq!(peers.collect::<Vec<_>>(), ["die[0].client[0]", "die[1].client[0]", "die[2].client[0]"]);
    assert_eq!(
        (setting(&graph, "die.client.count"), setting(&graph, "die[2].client[1].requests")),
        ("6".into(), "21".into())
    );
    assert_eq!(
        (setting(&graph, "die.server.latency"), setting(&graph, "die[1].server.latency")),
        ("0".into(), "3".into())
    );
    assert_eq!((graph.islands(), graph.show_time(graph.window())), (3, "32 cycles".into()));
}

#[test]
fn set_reaches_every_kind_of_value() {
    for (assignment, path, value) in [
        ("storage=1 MiB", "server.size", "512 KiB"),
        ("storage=2 * storage", "server.size", "8 KiB"),
        ("server.count=2 * clients", "server.count", "6"),
        ("server.latency=10 ns", "server.latency", "9"),
        ("server.clock=main", "server.clock", "1755 MHz"),
        ("clocks.slow=1.2GHz", "server.clock", "1200 MHz"),
        ("client.picker=Scatter(seed: 4)", "client.picker", "Scatter(seed: 4)"),
        ("components.client.picker.seed=5", "client.picker", "Scatter(seed: 5)"),
        ("links.net.credits=Unlimited", "links.net.credits", "Unlimited"),
        ("net.back.width=100 GB/s", "links.net.back.send_width", "100.0 GB/s"),
        ("epoch=16", "window", "16 cycles"),
    ] {
        assert_eq!(setting(&graph(&[assignment]).unwrap(), path), value, "{assignment}");
    }
}

#[test]
fn an_extension_merges_field_by_field() {
    let graph = extension(r#"parameters: (servers: "2 * halves", halves: 2), components: (server: (latency: 5)), set: {"client.requests": 7}"#).unwrap();
    let values = ["server.count", "server.size", "server.latency", "server.interval", "client.requests"];
    assert_eq!(values.map(|path| setting(&graph, path)), ["4", "2 KiB", "5", "2", "7"]);
    let replaced = extension(r#"components: (server: Client), links: (net: (to: "server.servers"))"#).unwrap();
    assert_eq!(["server.type", "server.count"].map(|path| setting(&replaced, path)), ["Client", "2"]);
}

#[test]
fn a_later_file_wins_over_an_earlier_set() {
    let middle = r#"(format: 1, extends: "machine", set: {"server.latency": 1, "server.interval": 1})"#;
    let last = r#"(format: 1, extends: "middle", components: (server: (latency: 2)))"#;
    let graph =
        Topology::parse_with("last", last, &[("machine", MACHINE), ("middle", middle)]).unwrap().expand().unwrap();
    assert_eq!(["server.latency", "server.interval"].map(|path| setting(&graph, path)), ["2", "1"]);
}

#[test]
fn a_misspelt_name_gets_its_line_and_the_nearest() {
    for (body, nearest) in [
        ("components: (server: Sever)", "Server"),
        ("components: (server: (latncy: 1))", "latency"),
        ("components: (server: (fault: Def))", "Deaf"),
        ("components: (server: (clock: slo))", "slow"),
        ("components: (server: (count: sevrers))", "servers"),
        ("components: (client: (picker: Scater))", "Scatter"),
        ("parameters: (client: 2)", "clients"),
        ("links: (net: (to: \"server.client\"))", "clients"),
        ("links: (net: (pattern: Block))", "Blocks"),
        ("links: (net: (credit: 1))", "credits"),
        ("set: {\"sever.size\": 1}", "server"),
        ("clock: ()", "clocks"),
    ] {
        assert_refused(extension(body), &["extension.ron:2:", &format!("did you mean `{nearest}`?")]);
    }
    assert_refused(graph(&["server.sise=1"]), &["--set", "did you mean `size`?"]);
    assert_refused(graph(&["storag=1"]), &["--set", "did you mean `storage`?"]);
    assert_refused(graph(&["size=1"]), &["--set", "did you mean `server.size`?"]);
    assert_refused(graph(&["net.pattern=Whatever"]), &["The choices are", "OneToOne", "Blocks"]);
}

#[test]
fn an_impossible_machine_is_refused_by_name() {
    for (assignment, expected) in [
        ("net=Remove", "client[0] (Client): port `servers` (sends Packet, receives Packet) is not linked"),
        ("net.from=\"server.log\"", "can't link from `server[0].log` (sends Packet) to `server[0].clients`"),
        ("net.credits=0", "link `net`: a link's queue needs 1 to 32767 credits"),
        ("net.latency=0", "a time above zero"),
        ("net.to=\"server[2].clients\"", "`server` has 2 elements"),
        ("server[7].size=1", "picks nothing"),
        ("server.size=3 ns", "expected a size, found 3 ns"),
        ("storage=3 GHz", "expected a size like 8 KiB"),
        ("servers=3", "expected a whole number"),
        ("clients=-1", "outside 0 to"),
        ("clients=1e9", "100000 components at most"),
        ("clients", "expected PATH=VALUE"),
    ] {
        assert_refused(graph(&[assignment]), &[expected]);
    }
    assert_refused(extension("groups: (A: (components: (a: A))), components: (a: A)"), &["does one contain itself?"]);
    assert_refused(
        Topology::parse("new.ron", "(format: 2)").and_then(|topology| topology.expand()),
        &["reads format 1, not 2"],
    );
}

#[test]
fn files_load_as_people_save_them() {
    let folder = tempfile::Builder::new().prefix("mes modèles ").tempdir().unwrap();
    let load = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        Topology::load(folder.path().join(name).to_str().unwrap(), &[])?.expand()
    };
    let saved = format!("\u{feff}// A title\n\n{MACHINE} /* the end */\n").replace('\n', "\r\n");
    assert_eq!(load("base é.ron", &saved).unwrap().settings(), graph(&[]).unwrap().settings());
    assert_eq!(load("wide.ron", r#"(format: 1, extends: "base é.ron",)"#).unwrap().name(), "wide");
    assert_refused(load("loop.ron", r#"(format: 1, extends: "./loop.ron")"#), &["extends itself", "loop.ron:1"]);
    assert_refused(load("lost.ron", r#"(format: 1, extends: "gone.ron")"#), &["can't read", "gone.ron"]);
}
