//! Link compression: a packet's size on the wire follows its data, by base-delta-immediate coding (Pekhimenko and
//! others, PACT 2012). `topologies/link_compression.ron` puts a compressor at each end of a narrow link.

use heddle_components::memory::{
    Contents, Downstream, Operation, Outlet, Reply, Request, SECTOR_BYTES, Sectors, Upstream,
};
use heddle_engine::{Build, Catalog, Component, Context, JobId, PerJob, Report, Result};
use heddle_engine::{counters, ensure, ports, register_component};
use serde::{Deserialize, Serialize};

ports! {
    struct CompressorPorts {
        /// The one component on the side of the SMs.
        upstream: Upstream,
        /// The one component on the side of the memory.
        downstream: Downstream,
    }
}

counters! {
    struct CompressorCounters {
        /// What compression took off the packets that passed.
        saved: u64 [bytes],
    }
}

#[derive(Serialize, Deserialize)]
struct Compressor {
    ports: CompressorPorts,
    requests: Outlet<Request>,
    replies: Outlet<Reply>,
    contents: Contents,
    counters: PerJob<CompressorCounters>,
}

register_component!(Compressor, "Shrinks the packets that pass to the size of their compressed data.");

/// A sector's size as its first 32-bit word, and the narrowest differences that give the other seven.
fn coded_bytes(sector: &[u8]) -> u16 {
    let words = sector.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word));
    let base = words.clone().next().unwrap_or(0);
    match words.map(|word| word.wrapping_sub(base).unsigned_abs()).max() {
        Some(0) => 4,
        Some(..0x80) => 4 + 7,
        Some(..0x8000) => 4 + 14,
        _ => SECTOR_BYTES as u16,
    }
}

impl Compressor {
    /// The new size of a packet that carries `sectors`, after a header of one word.
    fn compress(&mut self, address: u64, sectors: Sectors, wire_bytes: u16, job: JobId) -> u16 {
        let Some(line) = self.contents.line(address) else { return wire_bytes };
        let carried =
            line.chunks(SECTOR_BYTES as usize).enumerate().filter(|(index, _)| sectors.bits() >> index & 1 == 1);
        let compressed = wire_bytes.min(4 + carried.map(|(_, sector)| coded_bytes(sector)).sum::<u16>());
        self.counters.of(job).saved += u64::from(wire_bytes - compressed);
        compressed
    }
}

impl Component for Compressor {
    type Parameters = ();
    type Ports = CompressorPorts;

    fn build(_: &(), ports: CompressorPorts, build: &Build) -> Result<Self> {
        ensure!(build.peers("upstream") == 1 && build.peers("downstream") == 1, "each port needs just one peer");
        let (requests, replies) = (Outlet::new(ports.downstream.output), Outlet::new(ports.upstream.output));
        Ok(Self { ports, requests, replies, contents: Contents::new(build)?, counters: PerJob::default() })
    }

    fn wake(&mut self, context: &mut Context) {
        self.requests.flush(context);
        self.replies.flush(context);
        while self.requests.backlog() == 0
            && let Some((_, mut request)) = self.ports.upstream.input.recv(context)
        {
            if request.operation == Operation::Write {
                request.wire_bytes =
                    self.compress(request.address, request.sectors, request.wire_bytes, request.origin.job());
            }
            self.requests.send_at(context, 0, request, context.now());
        }
        while let Some((_, mut reply)) = self.ports.downstream.input.recv(context) {
            reply.wire_bytes = self.compress(reply.address, reply.sectors, reply.wire_bytes, reply.origin.job());
            self.replies.send_at(context, 0, reply, context.now());
        }
    }

    fn counters(catalog: &mut Catalog) {
        catalog.add::<CompressorCounters>("");
    }

    fn statistics(&mut self, report: &mut Report) {
        report.add("", &mut self.counters);
    }
}
