//! What can be tested of the aarch64 binary under qemu-user, which has no sandbox to offer.

#[path = "support/provider.rs"]
mod provider;
#[path = "support/rig.rs"]
mod rig;

use provider::{Provider, Step};
use rig::{Kernel, Rig, has};
use serde_json::json;

#[test]
fn a_chat_turn_with_a_file_tool() {
    let provider = Provider::script(vec![
        Step::call("write_file", json!({"path": "a.txt", "content": "天"})),
        Step::text("Done."),
    ]);
    let rig = Rig::new(&provider.url());
    let daemon = rig.serve();
    assert_eq!(daemon.connect().say("Write it").answer(), "Done.");
    assert_eq!(rig.read("a.txt").unwrap(), "天");
}

#[test]
fn a_command_that_cannot_be_confined_is_refused() {
    let mut rig = Rig::bare();
    let is_emulated = std::env::var_os("AIBOX_TEST_RUNNER").is_some();
    if !is_emulated {
        rig.kernel = Kernel::Neither;
    }
    let ran = rig.exec("touch ran");
    assert_eq!((ran.code, rig.read("ran")), (1, None));
    // Without binfmt on the host, an emulated program cannot start itself as the sandbox's helper. With it, the
    // helper may get its namespaces, and then lack the calls that build the mounts.
    let emulators_fault = ["Exec format error", "ENOSYS"].iter().any(|cause| is_emulated && ran.err.contains(cause));
    has(ran.err, if emulators_fault { "the command could not start" } else { "commands are refused" });
}
