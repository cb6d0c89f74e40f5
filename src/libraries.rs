//! Leaves the C library as the only one to load. The other two would cost each hook a third of the time that `true` runs.

// The unwinder, in place of libgcc_s.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

/// All that is used of libm.
macro_rules! math {
    ($($name:ident($($argument:ident),*): $float:ty),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $float),*) -> $float {
            libm::$name($($argument),*)
        }
    )*};
}

math!(log2(x): f64, log2f(x): f32, logf(x): f32, pow(x, y): f64, powf(x, y): f32);
