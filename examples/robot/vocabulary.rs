//! The machines' enums and modes as Rust enums, joined to them by name.

use afsmc_host::{FromValue, Shown, ToValue};
use afsmc_runtime::table::Parts;
use afsmc_runtime::{Type, Value};
use std::fmt;

macro_rules! named {
    ($(#[$doc:meta])* $kind:ident { $($variant:ident = $name:literal),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum $kind { $($variant),* }

        impl $kind {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub(crate) fn named(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.name() == name)
            }
        }

        impl FromValue for $kind {
            fn from_value(shown: Shown<'_>) -> Option<Self> {
                Self::named(shown.variant()?)
            }
        }

        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

named! {
    /// How a sub-agent fares, mildest first.
    Health { Ok = "OK", Warn = "WARN", Healing = "HEALING", Fault = "FAULT", Failed = "FAILED" }
}

named! {
    /// The leaves of `robot.afsm`.
    Mode {
        Boot = "BOOT", Calibrating = "CALIBRATING", Nominal = "NOMINAL", Degraded = "DEGRADED", Hold = "HOLD",
        SafeStop = "SAFE_STOP"
    }
}

named! {
    /// What the brain has chosen.
    Action { Continue = "continue", SlowDown = "slow_down", Hold = "hold", SafeStop = "safe_stop", Stay = "stay" }
}

named! {
    /// What the motor agent has found, mildest first.
    Finding {
        None = "none", EncoderLost = "encoder_lost", EncoderJump = "encoder_jump", ExternalPush = "external_push",
        MoreFriction = "more_friction", WeakActuator = "weak_actuator", Unrecoverable = "unrecoverable"
    }
}

/// Healths go out on every tick, so they go by position, which is quicker than by name. A test compares the order.
impl ToValue for Health {
    fn to_value(&self, ty: &Type, _: &Parts) -> Option<Value> {
        matches!(ty, Type::Enum(_)).then_some(Value::Whole(*self as i64))
    }
}
