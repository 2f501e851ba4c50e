//! The shaders of afsmc.
