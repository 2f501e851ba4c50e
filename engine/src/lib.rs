//! The engine of afsmc.
