//! The macros that export functions and list them in the [table](super::table).
//!
//! A function has one body and any number of names, separated by `|`. A name that starts with `cuda` or `__cuda` is
//! the runtime's, any other the driver's. `name/ptsz` also exports `name_ptsz`, in which stream 0 is the thread's own.

/// Declares calls that take the driver's lock and return a status. The first parameter names the [`Call`].
///
/// [`Call`]: super::call::Call
macro_rules! entry_points {
    ($(fn $($name:ident $(/ $suffix:ident)?)|+ ($call:ident $(, $parameter:ident: $type:ty)* $(,)?) $body:block)*) => {
        export_group! { true; $(
            [$($name $(/ $suffix)?)+] ($($parameter: $type),*) -> $crate::ffi::status::Status, |symbol| {
                let arguments: &[$crate::ffi::entry::Argument] = &[$((stringify!($parameter), &$parameter)),*];
                $crate::ffi::entry::enter(symbol, arguments, &mut |$call| $body)
            }
        )* }
    };
}

/// Declares calls that start no simulation. One that panics returns its type's default.
macro_rules! direct_entry_points {
    ($(fn $($name:ident $(/ $suffix:ident)?)|+ ($($parameter:ident: $type:ty),* $(,)?) -> $answer:ty $body:block)*) => {
        export_group! { true; $(
            [$($name $(/ $suffix)?)+] ($($parameter: $type),*) -> $answer, |symbol| {
                let arguments: &[$crate::ffi::entry::Argument] = &[$((stringify!($parameter), &$parameter)),*];
                $crate::ffi::entry::enter_directly(symbol, arguments, || $body)
            }
        )* }
    };
}

/// Declares calls that say, once, that they are not supported.
macro_rules! unsupported_entry_points {
    ($($name:ident $(/ $suffix:ident)?)*) => {
        export_group! { false;
            [$($name $(/ $suffix)?)*] () -> $crate::ffi::status::Status, |symbol| { $crate::ffi::entry::refuse(symbol) }
        }
    };
}

macro_rules! export_group {
    ($implemented:literal; $(
        [$($name:ident $(/ $suffix:ident)?)+] $parameters:tt -> $answer:ty, |$symbol:ident| $body:block
    )*) => {
        inventory::submit!($crate::ffi::table::Group(&[$({
            define_body!($symbol, $parameters, $answer, $body);
            &[$(
                export!(stringify!($name), $implemented, $parameters, $answer),
                $(export!(concat!(stringify!($name), "_", stringify!($suffix)), $implemented, $parameters, $answer),)?
            )+]
        }),*]));
    };
}

macro_rules! define_body {
    ($symbol:ident, ($($parameter:ident: $type:ty),*), $answer:ty, $body:block) => {
        #[allow(clippy::too_many_arguments, reason = "CUDA fixes the signatures")]
        fn body($symbol: &'static str, $($parameter: $type),*) -> $answer $body
    };
}

macro_rules! export {
    ($symbol:expr, $implemented:literal, ($($parameter:ident: $type:ty),*), $answer:ty) => {{
        #[unsafe(export_name = $symbol)]
        unsafe extern "C" fn exported($($parameter: $type),*) -> $answer {
            body($symbol, $($parameter),*)
        }
        $crate::ffi::table::EntryPoint { name: $symbol, address: exported as *const (), implemented: $implemented }
    }};
}
