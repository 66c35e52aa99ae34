//! A topology in full, as text.

use heddle_components::gpu::Properties;
use heddle_engine::{Connection, Graph, Node};
use indicatif::BinaryBytes;

use crate::plot::short;
use crate::text::{grouped, left_aligned_table};

/// How large a machine is, and how it divides among threads.
pub(super) fn size(graph: &Graph) -> String {
    let peers = graph.nodes().iter().flat_map(Node::ports).flat_map(|(_, peers)| peers);
    format!(
        "{} components and {} connections in {} islands, with a window of {}",
        grouped(graph.nodes().len() as u64),
        grouped(peers.filter(|peer| peer.is_forward()).count() as u64),
        grouped(graph.islands() as u64),
        graph.show_time(graph.window())
    )
}

fn peaks(graph: &Graph, gpu: &Properties) -> Vec<(String, String)> {
    let flops = |flops: f64| format!("{} TFLOP/s", short(flops / 1e12));
    let on_all_sms = |bytes: u32| BinaryBytes(u64::from(bytes) * u64::from(gpu.sms)).to_string();
    let bandwidth =
        |rate: f64| if rate > 0.0 && rate.is_finite() { format!("{:.0} GB/s", rate / 1e9) } else { "no limit".into() };
    let own = [
        ("FP32", flops(gpu.fp32_flops)),
        ("FP64", flops(gpu.fp64_flops)),
        ("Tensor FP16, by mma", flops(gpu.tensor_f16_flops)),
        ("Resident threads", grouped(u64::from(gpu.sms) * u64::from(gpu.sm.warps) * 32)),
        ("Registers", on_all_sms(gpu.sm.registers.saturating_mul(4))),
        ("Shared memory", on_all_sms(gpu.sm.shared_bytes)),
        ("L2", BinaryBytes(gpu.l2_bytes).to_string()),
        ("Memory", BinaryBytes(gpu.memory_bytes).to_string()),
        ("Memory bandwidth", bandwidth(gpu.memory_bytes_per_second)),
    ];
    let mut names: Vec<&str> = graph.links().iter().map(|link| &*link.name).collect();
    names.sort_unstable();
    names.dedup();
    let links = names.into_iter().filter_map(|name| {
        let [there, back] = [true, false].map(|forward| link_peak(graph, name, forward));
        (there.is_finite() || back.is_finite())
            .then(|| (format!("Link {name}"), format!("{}; back, {}", bandwidth(there), bandwidth(back))))
    });
    own.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(links).collect()
}

/// What one direction of a link can carry: the lesser of all its senders' and all its receivers' widths.
fn link_peak(graph: &Graph, name: &str, forward: bool) -> f64 {
    let side = |sending: bool| -> f64 {
        let is_of_link =
            |peer: &&Connection| graph.link(peer).name == name && peer.is_forward() == (forward == sending);
        let ports = graph.nodes().iter().flat_map(Node::ports).filter_map(|(_, peers)| peers.iter().find(is_of_link));
        let rate = |peer| if sending { graph.outgoing(peer).send_rate } else { graph.incoming(peer).receive_rate };
        ports.map(|peer| rate(peer).unwrap_or(f64::INFINITY)).sum()
    };
    side(true).min(side(false))
}

fn component(graph: &Graph, node: &Node) -> String {
    let port = |(port, peers): (&heddle_engine::PortInfo, &[Connection])| {
        let name = |peer: &Connection| format!("{}.{}", graph.node(peer.node).path(), graph.remote_port(peer).name);
        format!("    {}: {}\n", port.name, peers.iter().map(name).collect::<Vec<_>>().join(" "))
    };
    let ports: String = node.ports().filter(|(_, peers)| !peers.is_empty()).map(port).collect();
    format!("  {} ({}), island {}\n{ports}", node.path(), node.kind().name, node.island())
}

pub(super) fn page(graph: &Graph, gpu: &Properties, with_components: bool) -> String {
    let table = |rows: Vec<(String, String)>| {
        left_aligned_table(&rows.into_iter().map(|(name, value)| vec![format!("  {name}"), value]).collect::<Vec<_>>())
    };
    let mut page = format!("{}: {}\n{}\n", graph.name(), graph.description(), size(graph));
    page += &format!("\nPeaks\n{}\nValues\n{}", table(peaks(graph, gpu)), table(graph.settings()));
    if with_components {
        page += "\nComponents\n";
        page.extend(graph.nodes().iter().map(|node| component(graph, node)));
    }
    page
}
