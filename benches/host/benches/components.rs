//! The host's time for each component, for loading a topology, and for a machine of 1,024 SMs.

use std::sync::Arc;
use std::time::Duration;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use heddle_components::TOPOLOGIES;
use heddle_components::gpu::{Gpu, GpuEvent};
use heddle_engine::{Graph, Services, Simulation, Threads, Time, Topology};
use heddle_ptx::memory::Memory;
use heddle_ptx::{KernelInfo, LoadedModule, link::Program, syntax};

const REQUESTS: u64 = 20_000;
const LARGE: &[&str] = &["sms=1024", "slices=512", "channels=512", "l2_size=256 MiB", "memory_size=128 GiB"];

/// Each thread loads a word, works on it for `steps` and stores it.
const KERNEL: &str = ".version 8.0 .target sm_80 .address_size 64
.visible .entry work(.param .u64 data, .param .u32 steps) {
    .reg .b32 %block, %thread, %left, %x; .reg .b64 %address; .reg .pred %again;
    ld.param.u64 %address, [data]; ld.param.u32 %left, [steps];
    mov.u32 %block, %ctaid.x; mov.u32 %thread, %tid.x; mad.lo.u32 %thread, %block, 256, %thread;
    mad.wide.u32 %address, %thread, 4, %address; ld.global.b32 %x, [%address];
step:
    fma.rn.f32 %x, %x, %x, %x; xor.b32 %x, %x, %thread;
    sub.u32 %left, %left, 1; setp.ne.u32 %again, %left, 0; @%again bra step;
    st.global.b32 [%address], %x;
    ret;
}";

fn graph(text: &str, changes: &[&str]) -> Arc<Graph> {
    let mut topology = Topology::parse_with("bench", text, TOPOLOGIES).unwrap();
    changes.iter().for_each(|change| topology.set(change).unwrap());
    topology.expand().unwrap().into()
}

fn built_in(name: &str, changes: &[&str]) -> Arc<Graph> {
    graph(&format!("(format: 1, extends: {name:?})"), changes)
}

/// A generator, the subject and an ideal memory. Take the time of `IdealMemory` alone from the others'.
fn memory_system(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("request");
    group.throughput(Throughput::Elements(REQUESTS));
    for (name, subject, footprint, is_last) in [
        ("IdealMemory", "IdealMemory", "1 GiB", true),
        ("Dram", "Dram", "1 GiB", true),
        ("Cache hit", "Cache", "64 KiB", false),
        ("Cache miss", "Cache", "1 GiB", false),
        ("IdealNetwork", "IdealNetwork", "1 GiB", false),
        ("Crossbar", "Crossbar", "1 GiB", false),
        ("RingRouter", "RingRouter", "1 GiB", false),
        ("MeshRouter", "MeshRouter", "1 GiB", false),
    ] {
        let text = format!(
            r#"(format: 1, window: 64, epoch: 64,
                components: (
                    traffic: Traffic(pattern: Random, requests: {REQUESTS}, footprint: "{footprint}"),
                    subject: {subject},
                    memory: IdealMemory,
                ),
                links: (
                    before: (from: "traffic.memory", to: "subject.upstream", latency: 64, credits: 256),
                    after: (from: "subject.downstream", to: "memory.upstream", latency: 64, credits: 256),
                ))"#
        );
        let graph = graph(&text, if is_last { &["memory=Remove", "after=Remove"] } else { &[] });
        let build = || Simulation::new(graph.clone(), Services::default(), Threads::up_to(1)).unwrap();
        group.bench_function(name, |bencher| {
            bencher.iter_batched_ref(build, |simulation| simulation.run(Time::NEVER).unwrap(), BatchSize::PerIteration);
        });
    }
}

/// A GPU that is built and idle, and a launch for it.
fn prepare(graph: &Arc<Graph>, blocks: u32, steps: u32) -> (Gpu, Arc<KernelInfo>) {
    let memory = Arc::new(Memory::new(1 << 32));
    let program = Program::link(vec![syntax::parse("work", KERNEL).unwrap()]).unwrap();
    let kernel = LoadedModule::load(program, memory.clone(), Default::default()).unwrap().kernel("work").unwrap();
    let data = memory.allocate(u64::from(blocks) * 1024).unwrap();
    let arguments = [&data.to_le_bytes()[..], &steps.to_le_bytes()].concat();
    let mut gpu = Gpu::new(graph.clone(), memory, Default::default()).unwrap();
    let info = Arc::new(KernelInfo::new(kernel, [blocks, 1, 1], [256, 1, 1], arguments));
    launch(&mut gpu, &info);
    (gpu, info)
}

/// Returns the warp instructions.
fn launch(gpu: &mut Gpu, info: &Arc<KernelInfo>) -> u64 {
    gpu.launch(info.clone(), Default::default()).unwrap();
    match gpu.advance(Time::NEVER).unwrap().pop() {
        Some(GpuEvent::Finished { record, .. }) => record.warp_instructions,
        other => panic!("{other:?}"),
    }
}

fn kernels(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("instruction");
    let one_sm = |scheduler: &str| built_in("tiny", &["sms=1", &format!("sm.scheduler={scheduler}")]);
    let schedulers =
        ["GreedyThenOldest", "RoundRobin", "TwoLevel"].map(|name| (format!("Sm, {name}"), one_sm(name), 8, 500));
    let machines = [
        ("Dispatcher, short blocks".to_owned(), built_in("tiny", &[]), 2048, 1),
        ("132 SMs".to_owned(), built_in("h100", &[]), 8192, 16),
        ("1024 SMs".to_owned(), built_in("h100", LARGE), 8192, 16),
    ];
    for (name, graph, blocks, steps) in schedulers.into_iter().chain(machines) {
        let (mut gpu, info) = prepare(&graph, blocks, steps);
        group.throughput(Throughput::Elements(launch(&mut gpu, &info)));
        group.bench_function(name, |bencher| bencher.iter(|| launch(&mut gpu, &info)));
    }
}

/// From the text to built components.
fn loading(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("load");
    let all_to_all =
        ["crossbar.each.side=1", "crossbar.from=sm.memory", "crossbar.to=l2.upstream", "partitions=Remove"];
    for (name, changes) in [("132 SMs", Vec::new()), ("1024 SMs, 512 slices", [LARGE, &all_to_all].concat())] {
        group.bench_function(name, |bencher| bencher.iter(|| Gpu::check(built_in("h100", &changes)).unwrap()));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = memory_system, kernels, loading
}
criterion_main!(benches);
