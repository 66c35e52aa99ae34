//! Networks between the parts of the memory system.
//!
//! A link that joins many ports to many is already a crossbar, and the cheapest one to simulate. These components add
//! what a link lacks: buffers, flits, and paths of several hops. Requests and replies never share a buffer.

mod crossbar;
mod plane;
mod return_routes;
mod router;
mod switch;
