//! Real processes, killed, paused, and run on a faked clock.

use crate::support::{
    child::{Child, faketime},
    *,
};
use casflake::{Id, Layout};

fn time(id: Id) -> u64 {
    Layout::DEFAULT.decode(id).unix_ms()
}

#[test]
fn a_burst_then_kill_9_then_a_restart_repeats_nothing() {
    let ((_folder, path), mut last) = (state_file(), Id::default());
    for _ in 0..4 {
        let mut child = Child::start();
        assert_eq!(child.open(&path, 7..8), "ok");
        assert!(child.take(1) > last);
        last = child.take(400_000);
    }
}

#[test]
fn a_restart_on_a_clock_set_back_waits_continues_or_refuses() {
    let Some(library) = faketime() else { return };
    let ((_folder, path), mut last) = (state_file(), Id::default());
    for (back_s, skew_ms) in [(0.0, -50..50), (0.005, -50..50), (600.0, 590_000..602_000)] {
        let mut child = Child::skewed(&library, -back_s);
        assert_eq!(child.open(&path, 7..8), "ok");
        assert!(child.take(1) > last);
        assert!(skew_ms.contains(&child.skew_ms()));
        last = child.take(100_000);
    }
    let refusal = Child::skewed(&library, -2.0 * 86_400.0).open(&path, 7..8);
    assert!(refusal.starts_with("ClockBehind") && refusal.contains("max_rollback"), "{refusal}");
}

#[test]
fn steps_under_a_running_process_keep_the_order_and_the_store() {
    let Some(library) = faketime() else { return };
    let ((_folder, path), mut child) = (state_file(), Child::skewed(&library, 0.0));
    assert_eq!(child.open(&path, 7..8), "ok");
    let mut issued = vec![child.take(1)];
    // The wall clock's skew, and then how far ahead of true time the IDs should be.
    for (skew_s, ids_ahead_s) in
        [(-3600, 0), (0, 0), (315_360_000, 0), (0, 0), (3600, 3600), (0, 3600)]
    {
        child.set_skew(skew_s as f64);
        std::thread::sleep(ms(60));
        eventually(|| {
            issued.push(child.take(1000));
            let is_on_time =
                time(issued[issued.len() - 1]).abs_diff(now_ms() + ids_ahead_s * 1000) < 1000;
            (is_on_time && child.skew_ms().abs_diff((ids_ahead_s as i64 - skew_s) * 1000) < 1000)
                .then_some(())
        });
    }
    drop(child);
    let mut child = Child::start();
    assert_eq!(child.open(&path, 7..8), "ok");
    issued.push(child.take(1));
    assert_increasing(&issued);
}

#[test]
fn a_holder_paused_past_its_grant_is_harmless() {
    let ((_folder, path), mut sleeper, mut other) = (state_file(), Child::start(), Child::start());
    assert_eq!(sleeper.open(&path, 7..8), "ok");
    let before = sleeper.take(1000);
    // Not in the middle of a write, or the other process would only meet the lock.
    let file = std::fs::File::open(&path).unwrap();
    file.lock().unwrap();
    sleeper.signal("STOP");
    std::thread::sleep(ms(50));
    file.unlock().unwrap();
    assert_eq!(other.open(&path, 7..8), "ok");
    assert!(other.take(1) > before);

    sleeper.signal("CONT");
    eventually(|| sleeper.ask("take 1").starts_with("NoFreeWorker").then_some(()));
    let theirs = other.take(400_000);
    assert_eq!(other.ask("close"), "ok");
    assert!(eventually(|| sleeper.ask("take 1").parse::<Id>().ok()) > theirs);
}

#[cfg(feature = "uuid")]
#[test]
fn uuids_increase_over_clock_steps() {
    let Some(library) = faketime() else { return };
    let mut child = Child::skewed(&library, 0.0);
    let uuids = [0.0, -3600.0, 3600.0, 0.0].map(|skew_s| {
        child.set_skew(skew_s);
        std::thread::sleep(ms(60));
        child.ask("uuid")
    });
    assert_increasing(&uuids);
    assert!(
        uuids[1][..5] < uuids[2][..5] || uuids[1][..7] < uuids[2][..7],
        "the step forward was not followed"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_soak_under_clock_steps_keeps_memory_flat_and_time_true() {
    let Some(library) = faketime() else { return };
    let ((_folder, path), mut child) = (state_file(), Child::skewed(&library, 0.0));
    assert_eq!(child.open(&path, 7..8), "ok");
    let resident_kb =
        |child: &Child| crate::support::memory::memory_kb(child.pid(), "VmRSS").unwrap();
    let (mut last, mut skew_ms, mut memory, mut count, mut worst_ms) =
        (child.take(1), 0, Vec::new(), 0_u64, 0);
    let (rounds, round_ms) = if is_long() { (30, 60_000) } else { (4, 1_000) };
    for round in 0..rounds {
        // Forward by 10 s, or back by less than a round's slow pace makes up.
        skew_ms += if round % 2 == 0 { 10_000 } else { -round_ms / 200 };
        child.set_skew(skew_ms as f64 / 1000.0);
        let started = std::time::Instant::now();
        while started.elapsed() < ms(round_ms as u64) {
            let id = child.take(100_000);
            assert!(id > std::mem::replace(&mut last, id));
            count += 100_000;
        }
        std::thread::sleep(ms(150));
        let (before_ms, id_ms, after_ms) =
            (now_ms(), time(child.take(1)).saturating_add_signed(-skew_ms), now_ms());
        worst_ms =
            worst_ms.max(before_ms.saturating_sub(id_ms)).max(id_ms.saturating_sub(after_ms));
        memory.push(resident_kb(&child));
    }
    println!("{count} IDs; time off by at most {worst_ms} ms; resident kB by round: {memory:?}");
    assert!(worst_ms <= 3 && memory[rounds - 1] <= memory[1] + 256);
}

#[cfg(all(feature = "cli", target_os = "linux", target_pointer_width = "64"))]
#[test]
fn the_commands_default_files_of_two_users_repeat_nothing() {
    use std::process::{Command, Stdio};
    // A namespace of its own, since the whole host takes part.
    let (homes, namespace) =
        ([state_file().0, state_file().0], format!("users-{}", std::process::id()));
    let next = |user: usize, count: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_casflake"));
        command.env_clear().env("HOME", homes[user].path()).stdout(Stdio::piped());
        command.args(["next", "--worker", "7", "--namespace", &namespace, "-n", count]);
        command
    };
    let last_id = |user, count| {
        let output = next(user, count).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().lines().last().unwrap().parse::<Id>().unwrap()
    };
    last_id(1, "1");

    // It holds the worker for as long as nobody reads the rest.
    let mut holder = next(0, "100000000000").spawn().unwrap();
    std::io::Read::read_exact(holder.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    let refused = next(1, "1").output().unwrap();
    drop(holder.stdout.take());
    holder.wait().unwrap();
    let complaint = String::from_utf8(refused.stderr).unwrap();
    assert!(refused.status.code() == Some(3) && complaint.contains("each user"), "{complaint}");

    assert_increasing(&[last_id(0, "1000000"), last_id(1, "1"), last_id(0, "1")]);
}
