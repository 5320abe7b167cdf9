//! Compiles the model into a static library, whenever it changes.
use std::{env, process::Command};

const MODEL: &str = "../digits/digits.onnx";

fn main() {
    let bundle = env::var("OUT_DIR").unwrap() + "/bundle";
    let status = Command::new("castnn")
        .args(["compile", MODEL, "-o", &bundle])
        .status()
        .expect("castnn is not on the PATH");
    assert!(status.success(), "castnn refused the model");
    println!("cargo:rerun-if-changed={MODEL}");
    println!("cargo:rustc-link-search=native={bundle}");
    println!("cargo:rustc-link-lib=static=digits");
}
