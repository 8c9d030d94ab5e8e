//! What explains a plan to people: `-o html`, in a real browser, and `podpack diff`.

mod diff;
mod html;

use podpack_testbed::{Run, run};

fn podpack(args: &[&str], stdin: &str) -> Run {
    run(env!("CARGO_BIN_EXE_podpack"), args, stdin)
}
