//! Simulations driven from Rust.

use heddle_cuda::{Launch, Module, Settings, Simulation};

const PTX: &str = "
.version 8.0
.target sm_90
.address_size 64
.global .u32 total = 100;
.entry add(.param .u8 amount, .param .u64 source) {
    .reg .u64 %p; .reg .u32 %a, %b;
    ld.param.u8 %a, [amount];
    ld.param.u64 %p, [source];
    ld.global.u32 %b, [%p];
    add.u32 %a, %a, %b;
    red.global.add.u32 [total], %a;
}";

fn simulation(gpu: &str) -> (Simulation, Module) {
    let mut settings = Settings::default();
    (settings.gpu, settings.threads) = (gpu.to_owned(), Some(1));
    let simulation = Simulation::new(&settings).unwrap();
    let module = simulation.load_ptx("add.ptx", PTX).unwrap();
    (simulation, module)
}

fn add(amount: u8, source: u64) -> Launch {
    Launch::new([2, 1, 1], [3, 1, 1]).argument(&[amount]).argument(&source.to_le_bytes())
}

fn total(simulation: &Simulation, module: &Module) -> heddle_cuda::Result<u32> {
    let mut bytes = [0; 4];
    simulation.read(simulation.symbol(module, "total")?.start, &mut bytes).map(|()| u32::from_le_bytes(bytes))
}

#[test]
fn two_simulations_share_a_process_and_nothing_else() {
    let both = [simulation("h100"), simulation("v100")];
    for (amount, (simulation, module)) in (1..).zip(&both) {
        let source = simulation.allocate(4).unwrap();
        simulation.write(source, &10_u32.to_le_bytes()).unwrap();
        simulation.launch(module, "add", &add(amount, source)).unwrap();
    }
    assert_eq!(both.each_ref().map(|(simulation, module)| total(simulation, module).unwrap()), [166, 172]);
    let cycles = both.map(|(simulation, _)| simulation.take_statistics().unwrap()[0].cycles);
    assert!(cycles[0] > 0 && cycles[1] > 0 && cycles[0] != cycles[1], "{cycles:?}");
}

#[test]
fn a_fault_is_explained_and_sticky() {
    let (simulation, module) = simulation("h100");
    simulation.launch(&module, "add", &add(1, 0)).unwrap();
    let error = simulation.synchronize().unwrap_err();
    assert_eq!(error.code(), 700);
    assert!(error.to_string().contains("line 10 of add.ptx"), "{error}");
    assert_eq!(total(&simulation, &module), Err(error));
}

#[test]
fn the_hosts_memory_is_out_of_reach() {
    let (simulation, module) = simulation("tiny");
    let secret = [7_u8; 8];
    let address = secret.as_ptr().expose_provenance() as u64 & !3;
    assert!(simulation.write(address, &[0; 4]).is_err() && simulation.read(address, &mut [0; 4]).is_err());
    simulation.launch(&module, "add", &add(1, address)).unwrap();
    assert_eq!(simulation.synchronize().unwrap_err().code(), 700);
}

#[test]
fn mistakes_name_their_cause() {
    let (simulation, module) = simulation("h100");
    let refusal = |kernel, launch: &Launch| simulation.launch(&module, kernel, launch).unwrap_err().to_string();
    assert_eq!(refusal("sub", &add(1, 0)), "there is no kernel `sub`; the module has: add");
    assert_eq!(refusal("add", &Launch::new([1; 3], [1; 3])), "add takes arguments of [1, 8] bytes, not []");
    assert!(refusal("add", &add(1, 0).shared_bytes(1 << 20)).contains("1048576 dynamic shared bytes"));
    assert!(
        simulation
            .load_ptx("bad.ptx", &PTX.replace("add.u32 %a", "frobnicate %a"))
            .unwrap_err()
            .to_string()
            .starts_with("bad.ptx:11:")
    );
    assert!(simulation.write(simulation.allocate(4).unwrap(), &[0; 5]).is_err());
}
