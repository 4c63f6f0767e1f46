//! Holds 100,000 memories to their budgets for search time, RAM and disk writes, and fails if one is passed.
//!
//! Words are invented and drawn by Zipf's law. None is a stop word, so the commonest are in most memories and all count.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use aibox::clock;
use aibox::memory::{Draft, ImportFile, Memories};
use aibox::store::database::Database;
use aibox::store::edits::Cause;
use fastrand::Rng;

const MEMORIES: usize = 100_000;
const VOCABULARY: f64 = 100_000.0;
const SAVES: usize = 20_000;
const OWNER: &str = "owner";

fn main() {
    // Not in the system's temporary folder, which may be in RAM.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let memories = Memories::new(Arc::new(Database::new(folder.path().join("database"))));
    let random = &mut Rng::with_seed(1);
    let resident_before = counter("status", "VmRSS");

    import(&memories, &folder.path().join("notes.jsonl"), random);
    println!("database: {} MiB", fs::metadata(folder.path().join("database")).unwrap().len() >> 20);
    let usual_save = save(&memories, random);
    let slowest = [
        search(&memories, "8 words", || words(random, 8, VOCABULARY)),
        search(&memories, "12 of the 30 commonest words", || words(random, 12, 30.0)),
        {
            let message = words(random, 200_000, VOCABULARY);
            search(&memories, "a 1 MiB message", || message[random.usize(..100_000)..].to_owned())
        },
    ];
    let peak = counter("status", "VmHWM");
    println!("resident: {resident_before} KiB at the start, {peak} KiB at most");

    assert!(slowest.iter().all(|&p95| p95 <= 10.0), "a search takes over 10 ms");
    assert!(usual_save > 0, "this file system does not count writes");
    assert!(usual_save <= 128, "a save writes over 128 KiB");
    assert!(peak - resident_before <= 9 << 10, "over 9 MiB were added, which with the daemon's 7 passes 16");
}

fn import(memories: &Memories, path: &Path, random: &mut Rng) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    for _ in 0..MEMORIES {
        writeln!(file, r#"{{"content": "{}"}}"#, note(random)).unwrap();
    }
    drop(file);
    let (start, written) = (Instant::now(), kib_written());
    for batch in ImportFile::check(File::open(path).unwrap(), path).unwrap().batches().unwrap() {
        memories.import(OWNER, batch.unwrap(), clock::now()).unwrap();
    }
    let (written, peak) = ((kib_written() - written) >> 10, counter("status", "VmHWM"));
    println!("import: {:.1?}, {written} MiB written, {peak} KiB resident at most", start.elapsed());
}

/// Gives the 99th percentile in KiB.
fn save(memories: &Memories, random: &mut Rng) -> u64 {
    let cause = Cause { change: "change".into(), turn: "turn".into() };
    let save_one = |_| {
        let before = kib_written();
        memories.save(OWNER, Draft { content: note(random), ..Draft::default() }, &cause, clock::now()).unwrap();
        kib_written() - before
    };
    let mut sizes: Vec<u64> = (0..SAVES).map(save_one).collect();
    sizes.sort_unstable();
    let (mean, p99) = (sizes.iter().sum::<u64>() / SAVES as u64, sizes[SAVES * 99 / 100]);
    let over = &sizes[sizes.partition_point(|&size| size <= 128)..];
    let (over, huge, largest) = (over.len(), over.iter().filter(|&&size| size > 1024).count(), sizes[SAVES - 1]);
    println!("save: mean {mean} KiB, p99 {p99} KiB, largest {largest} KiB");
    println!("of {SAVES} saves, {over} wrote over 128 KiB and {huge} over 1 MiB");
    p99
}

/// Gives the 95th percentile in milliseconds.
fn search(memories: &Memories, name: &str, mut query: impl FnMut() -> String) -> f64 {
    let time_one = |_| {
        let (query, start) = (query(), Instant::now());
        assert_eq!(memories.search(OWNER, &query, 5).unwrap().len(), 5);
        start.elapsed().as_secs_f64() * 1e3
    };
    let mut times: Vec<f64> = (0..400).map(time_one).collect();
    times.sort_by(f64::total_cmp);
    println!("search, {name}: median {:.1} ms, p95 {:.1} ms", times[200], times[380]);
    times[380]
}

fn note(random: &mut Rng) -> String {
    let length = random.usize(10..50);
    words(random, length, VOCABULARY)
}

fn words(random: &mut Rng, count: usize, vocabulary: f64) -> String {
    let mut text = String::new();
    for _ in 0..count {
        let mut letters = Rng::with_seed(vocabulary.powf(random.f64()) as u64);
        for _ in 0..letters.usize(2..5) {
            text.extend(
                [b"bcdfgklmnprtvz".as_slice(), b"aeiou"].map(|set| char::from(set[letters.usize(..set.len())])),
            );
        }
        text.push(' ');
    }
    text
}

/// What the kernel sends on to the disk: a page written twice before a sync counts once.
fn kib_written() -> u64 {
    counter("io", "write_bytes") >> 10
}

fn counter(file: &str, name: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/self/{file}")).unwrap();
    let line = text.lines().find(|line| line.starts_with(name)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}
