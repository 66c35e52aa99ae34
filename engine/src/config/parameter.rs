//! Typed parameters, declared once with their units, defaults and meanings.

use super::{Dimension, Kind, Quantity, Scope, Value, one_line};
use crate::{Clock, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A type that a topology can give a value of. [`parameters!`](crate::parameters) and [`choices!`](crate::choices)
/// implement it for structs and enums, and are the only way to.
pub trait Parameter: Clone + Send + Sync + Serialize + DeserializeOwned + 'static {
    /// What the reference page calls the type.
    #[doc(hidden)]
    fn type_name() -> String;

    /// Converts a value of the topology.
    #[doc(hidden)]
    fn read(value: &Value, reader: Reader) -> Result<Self>;

    /// Changes what `value` mentions. A struct keeps its other fields.
    #[doc(hidden)]
    fn update(&mut self, value: &Value, reader: Reader) -> Result<()> {
        *self = Self::read(value, reader)?;
        Ok(())
    }

    /// This value as a topology would write it.
    #[doc(hidden)]
    fn show(&self, unit: &str) -> String;

    /// The fields of a struct, nested ones by dotted names.
    #[doc(hidden)]
    fn fields(&self) -> Vec<ParameterInfo> {
        Vec::new()
    }
}

/// One field of a set of parameters.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ParameterInfo {
    /// The field's name.
    pub name: String,
    /// Its type.
    pub type_name: String,
    /// Its unit, or nothing.
    pub unit: &'static str,
    /// Its value, as a topology would write it.
    pub value: String,
    /// What it means.
    pub meaning: String,
}

impl ParameterInfo {
    #[doc(hidden)]
    pub fn of<P: Parameter>(name: &str, unit: &'static str, doc: &str, value: &P) -> Vec<ParameterInfo> {
        let nested = value.fields();
        if nested.is_empty() {
            let (name, value) = (name.to_owned(), value.show(unit));
            return vec![ParameterInfo { name, type_name: P::type_name(), unit, value, meaning: one_line(doc) }];
        }
        nested.into_iter().map(|field| ParameterInfo { name: format!("{name}.{}", field.name), ..field }).collect()
    }
}

/// What gives a value its meaning: the topology's parameters, the component's clock and the field's unit.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub(crate) scope: &'a Scope,
    pub(crate) clock: Clock,
    pub(crate) unit: &'static str,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(scope: &'a Scope, clock: Clock) -> Reader<'a> {
        Reader { scope, clock, unit: "" }
    }

    /// Reads numbers in `unit`.
    pub fn in_unit(self, unit: &'static str) -> Reader<'a> {
        Reader { unit, ..self }
    }

    /// The number, and whether it came from a time and so need not be whole.
    fn number(self, value: &Value) -> Result<(f64, bool)> {
        let quantity = self.scope.quantity(value)?;
        let unit = Quantity::unit(self.unit).unwrap_or(Quantity::plain(1.0));
        match quantity.measured_in(unit, self.clock.hertz()).filter(|number| number.is_finite()) {
            Some(number) => {
                Ok((number, unit.dimension == Dimension::CYCLES && quantity.dimension == Dimension::SECONDS))
            }
            None => Err(value.error(format!("expected {}, found {quantity}", unit.dimension.name()))),
        }
    }

    fn integer<T: TryFrom<i128>>(self, value: &Value, range: (i128, i128)) -> Result<T> {
        let (number, from_time) = self.number(value)?;
        // A clock's period is rounded, so a time of exactly n cycles may come out a hair longer.
        let whole = if from_time { (number * (1.0 - 1e-5)).ceil() } else { number.round() };
        if !from_time && (whole - number).abs() > 1e-6 {
            return Err(value.error(format!("expected a whole number, found {number}")));
        }
        T::try_from(whole as i128).map_err(|_| value.error(format!("{whole} is outside {} to {}", range.0, range.1)))
    }

    /// Hands each field of `value` to `update`, and refuses those that are not in `names`.
    #[doc(hidden)]
    pub fn each_field(
        self,
        value: &Value,
        names: &[&str],
        update: &mut dyn FnMut(&str, &Value) -> Result<()>,
    ) -> Result<()> {
        let value = self.scope.resolve(value);
        value.only_fields("field", names)?;
        value.fields()?.iter().try_for_each(|field| update(&field.name, &field.value))
    }

    /// Reads one of the variants of `C`.
    #[doc(hidden)]
    pub fn choice<C: Choices>(self, value: &Value) -> Result<C> {
        let value = self.scope.resolve(value);
        let name = value.text()?;
        let index = C::NAMES.iter().position(|choice| *choice == name);
        index.map(|index| C::ALL[index]).ok_or_else(|| Error::unknown("choice", name, C::NAMES).at(&value.origin))
    }
}

fn show_number(number: f64, unit: &str) -> String {
    match Quantity::unit(unit).filter(|unit| unit.dimension != Dimension::CYCLES) {
        Some(unit) => format!("\"{}\"", Quantity { value: number * unit.value, ..unit }),
        None => number.to_string(),
    }
}

macro_rules! integer_parameters {
    ($($integer:ty),*) => {$(
        impl Parameter for $integer {
            fn type_name() -> String {
                "integer".into()
            }
            fn read(value: &Value, reader: Reader) -> Result<Self> {
                reader.integer(value, (Self::MIN as i128, Self::MAX as i128))
            }
            fn show(&self, unit: &str) -> String {
                show_number(*self as f64, unit)
            }
        }
    )*};
}
integer_parameters!(u8, u16, u32, u64, usize, i32, i64);

impl Parameter for f64 {
    fn type_name() -> String {
        "number".into()
    }
    fn read(value: &Value, reader: Reader) -> Result<f64> {
        Ok(reader.number(value)?.0)
    }
    fn show(&self, unit: &str) -> String {
        show_number(*self, unit)
    }
}

impl Parameter for bool {
    fn type_name() -> String {
        "true or false".into()
    }
    fn read(value: &Value, reader: Reader) -> Result<bool> {
        match reader.scope.resolve(value).kind {
            Kind::Bool(value) => Ok(value),
            _ => Err(value.expected("true or false")),
        }
    }
    fn show(&self, _: &str) -> String {
        self.to_string()
    }
}

impl Parameter for String {
    fn type_name() -> String {
        "text".into()
    }
    fn read(value: &Value, reader: Reader) -> Result<String> {
        // Text that happens to be the name of a numeric parameter stays text.
        reader.scope.resolve(value).text().or(value.text()).map(str::to_owned)
    }
    fn show(&self, _: &str) -> String {
        format!("{self:?}")
    }
}

/// No parameters.
impl Parameter for () {
    fn type_name() -> String {
        "nothing".into()
    }
    fn read(value: &Value, _: Reader) -> Result<()> {
        value.only_fields("field", &[])
    }
    fn show(&self, _: &str) -> String {
        String::new()
    }
}

impl<P: Parameter> Parameter for Vec<P> {
    fn type_name() -> String {
        format!("list of {}", P::type_name())
    }
    fn read(value: &Value, reader: Reader) -> Result<Vec<P>> {
        reader.scope.resolve(value).list()?.iter().map(|item| P::read(item, reader)).collect()
    }
    fn show(&self, unit: &str) -> String {
        format!("[{}]", self.iter().map(|item| item.show(unit)).collect::<Vec<_>>().join(", "))
    }
}

impl<P: Parameter> Parameter for Option<P> {
    fn type_name() -> String {
        format!("{}, or None", P::type_name())
    }
    fn read(value: &Value, reader: Reader) -> Result<Option<P>> {
        match reader.scope.resolve(value).text() {
            Ok("None") => Ok(None),
            _ => P::read(value, reader).map(Some),
        }
    }
    fn update(&mut self, value: &Value, reader: Reader) -> Result<()> {
        match self {
            Some(inner) if value.fields().is_ok() => inner.update(value, reader),
            _ => Self::read(value, reader).map(|new| *self = new),
        }
    }
    fn show(&self, unit: &str) -> String {
        self.as_ref().map_or("None".into(), |inner| inner.show(unit))
    }
}

/// An enum of up to 32 plain variants, declared by [`choices!`](crate::choices).
pub trait Choices: Copy + 'static {
    /// Every variant, in order.
    const ALL: &[Self];
    /// Their names.
    const NAMES: &[&str];
    /// Their doc comments.
    const MEANINGS: &[&str];
    /// An array of one count for each.
    type Counts: AsRef<[u64]> + AsMut<[u64]> + Clone + std::fmt::Debug + Default + Send + Serialize + DeserializeOwned;
    /// This variant's position.
    fn index(self) -> usize;

    /// This variant's name in snake case, as statistics have it.
    fn key(self) -> String {
        let name = Self::NAMES[self.index()];
        let mut key = String::with_capacity(2 * name.len());
        for letter in name.chars() {
            if letter.is_uppercase() && !key.is_empty() {
                key.push('_');
            }
            key.push(letter.to_ascii_lowercase());
        }
        key
    }
}

/// Declares a struct of parameters: each field's meaning, type, unit and default, once.
///
/// The unit in brackets is optional. With `bytes`, `cycles`, `hertz`, `seconds`, `nanoseconds`, `bytes_per_cycle` or
/// `bytes_per_second`, a topology may write `"256 KiB"` or `"14 ns"`, and a time becomes cycles of the component's
/// clock. Any other word is a label. A field may be a number, a `bool`, a `String`, a `Vec`, an `Option`, another such
/// struct, an enum of [`choices!`](crate::choices) or the [`Choice`](crate::Choice) of a policy.
///
/// ```
/// heddle_engine::parameters! {
///     /// The shape of a cache.
///     pub struct Geometry {
///         /// Capacity.
///         size: u64 [bytes] = 256 << 10,
///         /// Lines in each set.
///         ways: u32 = 16,
///     }
/// }
/// assert_eq!(Geometry::default().ways, 16);
/// ```
#[macro_export]
macro_rules! parameters {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[doc = $doc:literal])+ $field:ident: $type:ty $([$unit:ident])? = $default:expr),* $(,)?
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, $crate::serde::Serialize, $crate::serde::Deserialize)]
        #[serde(crate = "::heddle_engine::serde")]
        $visibility struct $name {
            $($(#[doc = $doc])+ pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl $crate::Parameter for $name {
            fn type_name() -> String {
                format!("({})", [$(stringify!($field)),*].join(", "))
            }
            fn read(value: &$crate::Value, reader: $crate::Reader) -> $crate::Result<Self> {
                let mut parameters = Self::default();
                $crate::Parameter::update(&mut parameters, value, reader)?;
                Ok(parameters)
            }
            fn update(&mut self, value: &$crate::Value, reader: $crate::Reader) -> $crate::Result<()> {
                reader.each_field(value, &[$(stringify!($field)),*], &mut |name, value| match name {
                    $(stringify!($field) => {
                        $crate::Parameter::update(&mut self.$field, value, reader.in_unit(concat!($(stringify!($unit))?)))
                    })*
                    _ => Ok(()),
                })
            }
            fn show(&self, _: &str) -> String {
                let fields = [$(
                    format!("{}: {}", stringify!($field), $crate::Parameter::show(&self.$field, concat!($(stringify!($unit))?)))
                ),*];
                format!("({})", fields.join(", "))
            }
            fn fields(&self) -> Vec<$crate::ParameterInfo> {
                [$(
                    $crate::ParameterInfo::of(stringify!($field), concat!($(stringify!($unit))?), concat!($($doc),+), &self.$field)
                ),*].concat()
            }
        }
    };
}

/// Declares an enum of plain variants, for a parameter or for the labels of a [`Breakdown`](crate::Breakdown).
///
/// ```
/// heddle_engine::choices! {
///     /// When a write reaches the next level.
///     pub enum WritePolicy {
///         /// On eviction.
///         Back,
///         /// At once.
///         Through,
///     }
/// }
/// ```
#[macro_export]
macro_rules! choices {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident { $($(#[doc = $doc:literal])+ $variant:ident),+ $(,)? }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive($crate::serde::Serialize, $crate::serde::Deserialize)]
        #[serde(crate = "::heddle_engine::serde")]
        $visibility enum $name { $($(#[doc = $doc])+ $variant),+ }

        impl $crate::Choices for $name {
            const ALL: &[Self] = &[$(Self::$variant),+];
            const NAMES: &[&str] = &[$(stringify!($variant)),+];
            const MEANINGS: &[&str] = &[$(concat!($($doc),+)),+];
            type Counts = [u64; [$($name::$variant),+].len()];
            #[inline]
            fn index(self) -> usize {
                self as usize
            }
        }

        impl $crate::Parameter for $name {
            fn type_name() -> String {
                <Self as $crate::Choices>::NAMES.join(" or ")
            }
            fn read(value: &$crate::Value, reader: $crate::Reader) -> $crate::Result<Self> {
                reader.choice(value)
            }
            fn show(&self, _: &str) -> String {
                format!("{self:?}")
            }
        }
    };
}
