//! libFuzzer around the target that `FUZZ_TARGET` names. `cargo xtask fuzz` builds and runs it.

#![no_main]

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};
use std::{env, fs, panic, process};

use hpcsite_fuzz::{Target, targets};
use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target};

mod mutate;

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    let named = targets().find(|target| target.name == name);
    named.unwrap_or_else(|| {
        targets().for_each(|target| println!("{}", target.name));
        process::exit(0)
    })
});

/// Longer inputs are tried and not kept, or they would take nearly all the time.
const LONGEST_KEPT: usize = 24 << 10;

/// The place and the message of the last panic.
static PANIC: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));

fn folder(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from)
}

fn start() {
    let seeds = (TARGET.seeds)();
    if let Some(corpus) = folder("FUZZ_CORPUS") {
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed).expect("a folder for seeds");
        }
    }
    let tell = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let place = panic.location().map(ToString::to_string);
        let name = place.unwrap_or_default().replace(['/', ':'], "-");
        *PANIC.lock().unwrap() = (name, panic.to_string());
        if folder("FUZZ_FINDINGS").is_none() {
            tell(panic);
        }
    }));
    abort_on_stack_overflow();
}

/// libFuzzer's own handler needs the stack that has just run out, so the input would be lost.
#[expect(unsafe_code)]
fn abort_on_stack_overflow() {
    extern "C" fn abort(_: libc::c_int) {
        eprintln!("the stack has overflowed");
        process::abort();
    }
    let room = vec![0_u8; 1 << 20].leak();
    let stack = libc::stack_t {
        ss_sp: room.as_mut_ptr().cast(),
        ss_flags: 0,
        ss_size: room.len(),
    };
    // SAFETY: the stack is never freed, zeroes are a valid `sigaction`, and the handler never returns.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = abort as *const () as usize;
        action.sa_flags = libc::SA_ONSTACK;
        libc::sigaltstack(&stack, std::ptr::null_mut());
        libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut());
    }
}

/// A panic does not end the run. The shortest input for each place is kept, with its message.
fn attempt(input: &[u8]) -> Corpus {
    if panic::catch_unwind(|| (TARGET.run)(input)).is_ok() {
        return match input.len() {
            ..=LONGEST_KEPT => Corpus::Keep,
            _ => Corpus::Reject,
        };
    }
    let (place, message) = &*PANIC.lock().unwrap();
    let findings = folder("FUZZ_FINDINGS").unwrap_or_else(|| process::abort());
    let file = findings.join(format!("panic-{place}"));
    if fs::metadata(&file).map_or(true, |kept| kept.len() > input.len() as u64) {
        let kept = fs::write(&file, input);
        kept.and_then(|()| fs::write(file.with_added_extension("txt"), message))
            .expect("a folder for findings");
    }
    Corpus::Reject
}

fuzz_target!(init: start(), |input: &[u8]| -> Corpus { attempt(input) });

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate::mutate(data, size, most, seed)
});
