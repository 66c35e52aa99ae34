//! Components and policies for heddle. Each registers itself by name.

use heddle as _;

mod delay;
