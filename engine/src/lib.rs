//! A deterministic parallel discrete-event engine with typed plug-in components.
