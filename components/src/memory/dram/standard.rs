//! DRAM standards, as data: the organisation of one channel, and how long each command holds up the next.

use heddle_engine::{AnyPolicy, Parameter, ParameterInfo, Policy, Reader, Result, SlotKind, Value};
use heddle_engine::{parameters, register_policy};
use serde::{Deserialize, Serialize};

/// A kind of DRAM.
pub trait Standard: AnyPolicy {
    /// Its figures.
    fn specification(&self) -> Specification;
}

impl SlotKind for dyn Standard {
    const NAME: &str = "DRAM standard";
    type Setup = ();
}

// The defaults are HBM2's. Vendors don't publish HBM's timings: these are typical of the DRAM core that all share.
parameters! {
    /// One channel. HBM's two pseudo-channels count as one bus that has the banks and the activation rate of both.
    #[derive(Copy)]
    #[non_exhaustive]
    pub struct Specification {
        /// The width of the data bus.
        bus_bits: u32 = 128,
        /// Transfers in each cycle of the component's clock.
        transfers_per_cycle: u32 = 2,
        /// What one column command moves.
        burst_bytes: u32 [bytes] = 32,
        /// The size of a row buffer.
        row_bytes: u32 [bytes] = 1024,
        /// Bank groups.
        bank_groups: u32 = 8,
        /// Banks in each group.
        banks_per_group: u32 = 4,
        /// tCCD_L over tCCD_S: how many bursts' time a burst occupies its bank group.
        same_group_bursts: u32 = 2,
        /// tCL: from a read command to its data.
        read_latency: f64 [nanoseconds] = 14.0,
        /// tRCD: from an activate to a column command.
        activate_to_column: f64 [nanoseconds] = 14.0,
        /// tRP: from a precharge to an activate.
        precharge: f64 [nanoseconds] = 14.0,
        /// tRAS: from an activate to a precharge.
        activate_to_precharge: f64 [nanoseconds] = 33.0,
        /// tRTP: from a read to a precharge.
        read_to_precharge: f64 [nanoseconds] = 5.0,
        /// tCWL + tWR: from a write to a precharge.
        write_to_precharge: f64 [nanoseconds] = 20.0,
        /// tRRD: from an activate to the next, in any bank.
        activate_to_activate: f64 [nanoseconds] = 2.0,
        /// tFAW: the least time in which five activates can issue.
        four_activate_window: f64 [nanoseconds] = 8.0,
        /// How long the bus idles when reads give way to writes.
        read_to_write: f64 [nanoseconds] = 6.0,
        /// tWTR + tCL: how long the bus idles when writes give way to reads.
        write_to_read: f64 [nanoseconds] = 22.0,
        /// tREFI: how often each bank is refreshed.
        refresh_interval: f64 [nanoseconds] = 3900.0,
        /// tRFC: how long a refresh holds a bank.
        refresh: f64 [nanoseconds] = 260.0,
        /// The banks are refreshed in this many groups, in turn. With 1, the whole channel stops.
        refresh_groups: u32 = 1,
    }
}

/// Declares a standard whose parameters are a [`Specification`] with other defaults.
macro_rules! standard {
    ($name:ident, $summary:literal, $base:expr, { $($field:ident: $value:expr),* $(,)? }) => {
        #[derive(Clone, Serialize, Deserialize)]
        struct $name(Specification);

        register_policy!($name as dyn Standard, $summary);

        impl Default for $name {
            fn default() -> Self {
                Self(Specification { $($field: $value,)* ..$base })
            }
        }

        impl Standard for $name {
            fn specification(&self) -> Specification {
                self.0
            }
        }

        impl Policy<dyn Standard> for $name {
            type Parameters = Self;

            fn build(parameters: Self, _: &()) -> Result<Self> {
                Ok(parameters)
            }
        }

        impl Parameter for $name {
            fn type_name() -> String {
                Specification::type_name()
            }

            fn read(value: &Value, reader: Reader) -> Result<Self> {
                let mut standard = Self::default();
                standard.update(value, reader).map(|()| standard)
            }

            fn update(&mut self, value: &Value, reader: Reader) -> Result<()> {
                self.0.update(value, reader)
            }

            fn show(&self, unit: &str) -> String {
                self.0.show(unit)
            }

            fn fields(&self) -> Vec<ParameterInfo> {
                self.0.fields()
            }
        }
    };
}

standard!(Hbm2, "A 128-bit channel of HBM2. A stack has 8.", Specification::default(), {});
standard!(Hbm2e, "A 128-bit channel of HBM2e. A stack has 8.", Specification::default(), { banks_per_group: 8 });
standard!(Hbm3, "A 64-bit channel of HBM3. A stack has 16.", Hbm2e::default().0, {
    bus_bits: 64,
    activate_to_activate: 1.5,
    four_activate_window: 6.0,
});
standard!(Hbm3e, "A 64-bit channel of HBM3e. A stack has 16.", Hbm3::default().0, { banks_per_group: 12 });
standard!(Gddr6, "A 16-bit channel of GDDR6. A chip has 2.", Specification::default(), {
    bus_bits: 16,
    transfers_per_cycle: 8,
    row_bytes: 2048,
    bank_groups: 4,
    activate_to_column: 18.0,
    precharge: 18.0,
    activate_to_precharge: 30.0,
    activate_to_activate: 4.0,
    four_activate_window: 16.0,
    refresh_interval: 1900.0,
    refresh: 120.0,
});

/// The most banks in a channel.
const MAX_BANKS: u32 = u128::BITS;

impl Specification {
    /// What the bus moves in a cycle.
    pub fn bytes_per_cycle(&self) -> f64 {
        f64::from(self.bus_bits) * f64::from(self.transfers_per_cycle) / 8.0
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let banks = self.bank_groups.saturating_mul(self.banks_per_group);
        let burst_cycles = f64::from(self.burst_bytes) / self.bytes_per_cycle();
        if !(1..=MAX_BANKS).contains(&banks) {
            Err(format!("a channel has 1 to {MAX_BANKS} banks, not {banks}"))
        } else if ![32, 64, 128].contains(&self.burst_bytes) {
            Err(format!("a burst is 32, 64 or 128 bytes, not {}", self.burst_bytes))
        } else if burst_cycles.fract() != 0.0 {
            Err(format!("a burst must take a whole number of cycles, not {burst_cycles}"))
        } else if !self.row_bytes.is_power_of_two() || self.row_bytes < 128 {
            Err(format!("a row's size is a power of two, at least 128 bytes, not {}", self.row_bytes))
        } else if !banks.is_multiple_of(self.refresh_groups) {
            Err(format!("{banks} banks don't make {} equal `refresh_groups`", self.refresh_groups))
        } else if !(0.0..=self.refresh_interval / 2.0).contains(&self.refresh) || self.refresh_interval < 100.0 {
            Err("`refresh_interval` must be at least 100 ns, and at least twice `refresh`".into())
        } else {
            Ok(())
        }
    }
}

/// A specification's times, in cycles.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Timings {
    pub burst: u64,
    pub same_group_burst: u64,
    pub read_latency: u64,
    pub activate_to_column: u64,
    pub precharge: u64,
    pub activate_to_precharge: u64,
    pub read_to_precharge: u64,
    pub write_to_precharge: u64,
    pub activate_to_activate: u64,
    pub four_activate_window: u64,
    pub read_to_write: u64,
    pub write_to_read: u64,
    /// From one group's refresh to the next group's.
    pub refresh_interval: u64,
    pub refresh: u64,
}

impl Timings {
    pub fn new(specification: &Specification, hertz: f64) -> Self {
        let cycles = |nanoseconds: f64| u64::from((nanoseconds * hertz / 1e9).ceil() as u32);
        let burst = (f64::from(specification.burst_bytes) / specification.bytes_per_cycle()) as u64;
        let refresh = cycles(specification.refresh);
        Self {
            burst,
            same_group_burst: burst * u64::from(specification.same_group_bursts),
            read_latency: cycles(specification.read_latency),
            activate_to_column: cycles(specification.activate_to_column),
            precharge: cycles(specification.precharge),
            activate_to_precharge: cycles(specification.activate_to_precharge),
            read_to_precharge: cycles(specification.read_to_precharge),
            write_to_precharge: cycles(specification.write_to_precharge),
            activate_to_activate: cycles(specification.activate_to_activate),
            four_activate_window: cycles(specification.four_activate_window),
            read_to_write: cycles(specification.read_to_write),
            write_to_read: cycles(specification.write_to_read),
            refresh_interval: cycles(specification.refresh_interval)
                .max(refresh + 1)
                .div_ceil(specification.refresh_groups.into()),
            refresh,
        }
    }
}
