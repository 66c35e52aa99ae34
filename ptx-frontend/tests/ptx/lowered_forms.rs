//! The recorded forms again, each in a kernel that goes through lowering, the passes and the executor.

use std::sync::Arc;

use heddle_ptx::KernelInfo;
use heddle_ptx::exec::Executor;
use heddle_ptx::machine::{Clock, LaunchId, Stop};
use heddle_ptx::memory::Memory;
use heddle_ptx::syntax::Type;

use crate::samples;
use crate::vectors::{CASES, Column, VECTORS, Vector, assert_none};

/// What an output holds before the form runs.
const UNWRITTEN: u64 = 0x5a5a_5a5a_5a5a_5a5b;

/// One SM, and a buffer with a column of 8-byte slots for each operand.
struct Device {
    memory: Arc<Memory>,
    executor: Executor,
    buffer: u64,
}

impl Device {
    fn new() -> Self {
        let memory = Arc::new(Memory::new(1 << 30));
        Self { buffer: memory.allocate(1 << 16).unwrap(), executor: Executor::new(memory.clone(), 1, 4), memory }
    }

    /// Runs `body` in a thread for each case, with `%slot` at its slot of the first column. Gives the columns.
    fn run(&self, body: &str, columns: &[Vec<u64>]) -> Vec<Vec<u64>> {
        let text = format!(
            ".version 9.0\n.target sm_90\n.address_size 64\n.entry form(.param .u64 buffer) {{
            .reg .b32 %word, %case; .reg .b64 %slot; .reg .pred %odd;
            ld.param.u64 %slot, [buffer]; mov.u32 %case, %tid.x; mad.wide.u32 %slot, %case, 8, %slot;
            and.b32 %word, %case, 1; setp.ne.u32 %odd, %word, 0;
            {body}
            }}"
        );
        let module = samples::lower(&text, &self.memory).unwrap_or_else(|error| panic!("{error}"));
        let mut slots = columns.concat();
        self.memory.write(self.buffer, bytemuck::cast_slice(&slots)).unwrap();
        let info = KernelInfo::new(
            module.kernel("form").unwrap(),
            [1; 3],
            [CASES as u32, 1, 1],
            self.buffer.to_le_bytes().into(),
        );
        let launch = self.executor.begin_launch(LaunchId(0), Arc::new(info)).unwrap();
        self.executor.core(0).start_block(&launch, 0, 0, &[0, 1, 2, 3]);
        for warp in 0..4 {
            let mut core = self.executor.core(0);
            assert!(matches!(core.run(warp, Clock::default(), 1000, None), Stop::Exited), "{body}");
            core.retire(warp);
        }
        self.executor.commit_shard(0, 1);
        assert!(self.executor.commit_finish().fault.is_none());
        self.executor.end_launch(LaunchId(0));
        self.memory.read(self.buffer, bytemuck::cast_slice_mut(&mut slots)).unwrap();
        slots.chunks(CASES).map(<[u64]>::to_vec).collect()
    }

    /// The outputs of `ptx`, which stands in for the vector's own.
    fn outputs(&self, vector: &Vector, ptx: &str) -> Vec<Vec<u64>> {
        let named = |prefix: char, columns: &[Column]| -> Vec<_> {
            columns.iter().enumerate().map(|(index, column)| (format!("%{prefix}{index}"), column.ty)).collect()
        };
        let (mut loads, mut stores) = (String::new(), String::new());
        for (column, (name, ty)) in
            [named('i', &vector.inputs), named('o', &vector.outputs)].concat().iter().enumerate()
        {
            let slot = format!("[%slot+{}]", column * CASES * 8);
            loads += &format!(".reg {ty} {name};");
            if *ty == Type::Pred {
                loads += &format!("ld.global.u32 %word, {slot}; setp.ne.u32 {name}, %word, 0;\n");
                stores += &format!("selp.u32 %word, 1, 0, {name}; st.global.u32 {slot}, %word;\n");
            } else {
                loads += &format!("ld.global{ty} {name}, {slot};\n");
                stores += &format!("st.global{ty} {slot}, {name};\n");
            }
        }
        let inputs = vector.inputs.iter().map(|column| column.values.clone());
        let columns: Vec<_> = inputs.chain(vector.outputs.iter().map(|_| vec![UNWRITTEN; CASES])).collect();
        let results = self.run(&[&loads, ptx, &stores].concat(), &columns).split_off(vector.inputs.len());
        let masked =
            |(values, column): (Vec<u64>, &Column)| values.iter().map(|value| value & column.ty.mask()).collect();
        results.into_iter().zip(&vector.outputs).map(masked).collect()
    }
}

#[test]
fn every_form_gives_the_h100s_bits() {
    let device = Device::new();
    assert_none(VECTORS.iter().filter_map(|vector| vector.mismatch(&device.outputs(vector, &vector.ptx))));
}

#[test]
fn a_guard_leaves_the_other_lanes_as_they_were() {
    let device = Device::new();
    for (index, vector) in VECTORS.iter().step_by(11).enumerate() {
        let (guard, parity) = [("@!%odd ", 0), ("@%odd ", 1)][index % 2];
        let guarded = |text: &str| format!("{}{text}", if text.starts_with('.') { "" } else { guard });
        let ptx: String = vector.ptx.split_inclusive(';').map(guarded).collect();
        let (all, some) = (device.outputs(vector, &vector.ptx), device.outputs(vector, &ptx));
        for ((all, some), column) in all.iter().zip(some).zip(&vector.outputs) {
            let expected = |case: usize| if case % 2 == parity { all[case] } else { UNWRITTEN & column.ty.mask() };
            assert_eq!(some, (0..CASES).map(expected).collect::<Vec<_>>(), "{ptx}");
        }
    }
}

/// A source that is a constant may be folded, or make a pass rewrite the instruction.
#[test]
fn an_immediate_means_what_a_register_with_its_bits_does() {
    let device = Device::new();
    let plain = VECTORS.iter().filter(|vector| !vector.name.starts_with('v') && !vector.name.contains(":in_"));
    let is_matrix = |vector: &Vector| vector.name.starts_with("set") || vector.name.starts_with("cvt");
    for (index, vector) in plain.enumerate().filter(|(index, vector)| !is_matrix(vector) || index % 13 == 0) {
        let (source, case) = (index % vector.inputs.len(), index * 7 % 24);
        let bits = vector.inputs[source].values[case];
        let constant = match vector.inputs[source].ty {
            Type::F32 => format!("0f{bits:08x}"),
            Type::F64 => format!("0d{bits:016x}"),
            _ => format!("{bits:#x}"),
        };
        let results = device.outputs(vector, &vector.ptx.replace(&format!("%i{source}"), &constant));
        let expected = device.outputs(vector, &vector.ptx);
        for other in (0..CASES).filter(|&other| vector.inputs[source].values[other] == bits) {
            assert!(
                results.iter().zip(&expected).all(|(got, want)| got[other] == want[other]),
                "{} with {constant}",
                vector.name
            );
        }
    }
}

#[test]
fn a_body_may_declare_global_and_constant_variables_and_pack_vector_registers() {
    let body = ".const .u32 scale[2] = {3, 5}; .global .u32 base = 100; .reg .v2 .b32 both;
        ld.const.u32 both.x, [scale+4]; ld.u32 both.y, [base]; mad.lo.u32 both.x, both.x, %case, 1;
        { .reg .b64 whole; mov.b64 whole, both; st.global.u64 [%slot], whole; }";
    let expected: Vec<_> = (0..CASES as u64).map(|case| (100 << 32) + 5 * case + 1).collect();
    assert_eq!(Device::new().run(body, &[vec![0; CASES]]), [expected]);
}
