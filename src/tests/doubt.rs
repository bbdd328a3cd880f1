//! Sequences on a store that changes.

use super::server::Server;
use crate::{
    Counter, ErrorKind, Result, SequenceBuilder,
    sequence::Source,
    store::{Lineage, Shared},
    sync::lock,
};
use std::sync::Arc;

fn source(server: &Arc<Server>, builder: SequenceBuilder<Counter>) -> Source {
    let seed = crate::fork::seed().unwrap();
    builder
        .source_on([server.clone() as Shared], "n", Arc::new(server.clock.clone()), seed)
        .unwrap()
}

fn open(server: &Arc<Server>) -> Result<Source> {
    let source = source(server, Counter::builder());
    source.check().and_then(|()| source.beat()).map(|_| source)
}

fn next(source: &Source) -> Result<u64> {
    source.reserve_now(1).map(|run| run.first)
}

fn lineage([server, promotion, unbroken, address]: [&str; 4]) -> Lineage {
    Lineage {
        server: server.into(),
        promotion: promotion.into(),
        unbroken: unbroken.into(),
        address: address.into(),
    }
}

fn new_server(rate: Option<u64>) -> Arc<Server> {
    let server = Server::new();
    lock(&server.state).lineage = lineage(["a", "1", "x", "here"]);
    assert!(source(&server, Counter::builder()).first().create(rate).unwrap());
    server
}

fn crash(server: &Server) {
    server.restart(None);
    lock(&server.state).lineage.unbroken = "y".into();
}

fn beat(server: &Server, sources: &[&Source], seconds: u64) {
    for _ in 0..seconds {
        server.pass(1000);
        sources.iter().for_each(|source| _ = source.beat().unwrap());
    }
}

#[test]
fn each_change_lets_go_on_only_those_who_can_know() {
    for (change, newcomer_goes_on, witness_goes_on) in [
        (["a", "1", "x", "moved"], true, true),
        (["a", "1", "y", "here"], false, true),
        (["a", "", "", "here"], false, true),
        (["a", "1", "y", "moved"], false, false),
        (["a", "2", "x", "here"], false, false),
        (["b", "1", "x", "here"], false, false),
    ] {
        let server = new_server(None);
        let witness = open(&server).unwrap();
        assert_eq!(next(&witness).unwrap(), 1);
        server.restart(None);
        lock(&server.state).lineage = lineage(change);
        assert_eq!(open(&server).is_ok(), newcomer_goes_on, "{change:?}");
        assert_eq!(next(&witness).is_ok(), witness_goes_on, "{change:?}");
        assert_eq!(open(&server).is_ok(), witness_goes_on, "{change:?}");
        assert!(source(&server, Counter::builder().lossless_failover()).check().is_ok());
    }
}

#[test]
fn a_witness_that_was_cut_off_or_long_away_does_not_vouch() {
    for (others_s, away_s, vouches) in
        [(2, 0, true), (3, 0, false), (0, 890, true), (0, 900, false)]
    {
        let server = new_server(None);
        let (other, witness) = (open(&server).unwrap(), open(&server).unwrap());
        // Its first check after the witness's finds a new beat, and so makes none.
        beat(&server, &[&other], others_s + 1);
        server.pass(away_s * 1000);
        crash(&server);
        assert_eq!(next(&witness).is_ok(), vouches, "{others_s} {away_s}");
    }
}

#[test]
fn a_running_process_overrules_a_restart_that_looks_clean() {
    let server = new_server(None);
    let (idle, copy) = (open(&server).unwrap(), server.backup());
    beat(&server, &[&idle], 1);
    server.restart(copy);
    let newcomer = source(&server, Counter::builder());
    assert!(matches!(newcomer.reserve(1, &mut None), Ok(crate::wait::Attempt::Later(_))));
    server.pass(1000);
    assert_eq!(idle.beat().unwrap_err().kind(), ErrorKind::WritesLost);
    assert!(next(&newcomer).unwrap_err().to_string().contains("an older state"));
}

#[test]
fn a_newcomer_waits_for_a_running_process_that_sits_in_a_timeout() {
    let server = new_server(None);
    let (slow, copy) = (open(&server).unwrap(), server.backup());
    assert_eq!(next(&slow).unwrap(), 1);
    server.restart(copy);
    let newcomer = source(&server, Counter::builder());
    // A second until its next read, 5 s until that times out, and 2 s of clean-up.
    for _ in 0..=80 {
        assert!(matches!(newcomer.reserve(1, &mut None), Ok(crate::wait::Attempt::Later(_))));
        server.pass(100);
    }
    assert_eq!(slow.beat().unwrap_err().kind(), ErrorKind::WritesLost);
    assert_eq!(next(&newcomer).unwrap_err().kind(), ErrorKind::WritesLost);
}

#[test]
fn a_clean_restart_holds_a_running_process_for_less_time_than_a_newcomer() {
    for (is_running, wait_ms) in [(true, 1500), (false, 8500)] {
        let server = new_server(None);
        let counter =
            if is_running { open(&server).unwrap() } else { source(&server, Counter::builder()) };
        server.restart(None);
        lock(&server.state).lineage.address = "moved".into();
        let started_ms = server.clock.unix_ms();
        next(&counter).unwrap();
        assert_eq!(server.clock.unix_ms() - started_ms, wait_ms);
    }
}

#[test]
fn the_old_identitys_return_clears_nothing_and_a_resume_must_pass_what_was_reported() {
    let server = new_server(None);
    let (counter, copy) = (open(&server).unwrap(), server.backup());
    counter.reserve_now(500).unwrap();
    lock(&server.state).lineage.server = "b".into();
    server.restart(copy);
    next(&counter).unwrap_err();
    lock(&server.state).identity = 0;
    lock(&server.state).lineage.server = "a".into();
    assert_eq!(open(&server).err().unwrap().kind(), ErrorKind::WritesLost);
    let resume = |above| source(&server, Counter::builder()).first().resume(above, None);
    assert!(resume(499).unwrap_err().to_string().contains("up to 500"));
    assert_eq!((resume(500).unwrap(), next(&counter).unwrap()), (500, 501));
}

#[test]
fn a_rate_holds_numbers_back_and_makes_the_jump_short() {
    let server = new_server(Some(100));
    let (counter, started_ms) = (open(&server).unwrap(), server.clock.unix_ms());
    assert!((1..=1500).eq((0..1500).map(|_| next(&counter).unwrap())));
    assert!((5000..5300).contains(&(server.clock.unix_ms() - started_ms)));

    beat(&server, &[&counter], 1000);
    let copy = server.backup();
    server.pass(20_000);
    let lost = (0..2900).map(|_| next(&counter).unwrap()).last().unwrap();
    server.restart(copy);
    let first = next(&open(&server).unwrap()).unwrap();
    // The newcomer's wait of 1.5 s is worth 150 numbers.
    assert!((lost + 1..=lost + 210).contains(&(first - 150)), "{lost} {first}");
    // It skips the number that it drew before it knew of the jump.
    assert_eq!(next(&counter).unwrap(), first + 2);
}

#[test]
fn a_rate_jumps_only_by_clocks_that_agree_and_never_below_what_was_seen() {
    let server = new_server(Some(100));
    let (counter, copy) = (open(&server).unwrap(), server.backup());
    server.restart(None);
    lock(&server.state).clock_offset_ms = 3_600_000;
    assert!(next(&counter).unwrap_err().to_string().contains("1h apart"));
    lock(&server.state).clock_offset_ms = 0;
    assert!((1001..1010).contains(&next(&counter).unwrap()));

    source(&server, Counter::builder()).first().resume(1_000_000, None).unwrap();
    next(&counter).unwrap();
    server.restart(copy);
    assert_eq!(next(&counter).unwrap_err().kind(), ErrorKind::WritesLost);
}

#[test]
fn a_rate_written_under_fast_clocks_stalls_nothing_once_they_are_right() {
    let server = new_server(Some(100));
    let counter = open(&server).unwrap();
    server.clock.step_forward(std::time::Duration::from_secs(86_400));
    beat(&server, &[&counter], 2);
    server.clock.step_back(std::time::Duration::from_secs(86_400));
    beat(&server, &[&counter], 2);
    assert!((1..=3000).eq((0..3000).map(|_| next(&counter).unwrap())));
}

#[test]
fn init_does_not_restart_a_sequence_whose_number_is_gone() {
    let server = new_server(None);
    assert_eq!(next(&open(&server).unwrap()).unwrap(), 1);
    lock(&server.state).records.0.remove("default/sequence/n").unwrap();
    let admin = source(&server, Counter::builder());
    let refusal = admin.first().create(None).unwrap_err();
    assert!(refusal.to_string().contains("--above"), "{refusal}");
    assert_eq!(open(&server).err().unwrap().kind(), ErrorKind::UnknownSequence);
    admin.first().resume(70, None).unwrap();
    assert_eq!(next(&open(&server).unwrap()).unwrap(), 71);
}

#[test]
fn init_finishes_what_another_init_began() {
    let server = new_server(None);
    let create = || source(&server, Counter::builder()).first().create(None).unwrap();
    let take_guard = || lock(&server.state).records.0.remove_entry("default/sequence-guard/n");

    // The other crashed after it made the number.
    take_guard().unwrap();
    assert!(create());

    // The other runs at the same time, and makes the guard first.
    let guard = take_guard();
    lock(&server.state).records.0.clear();
    lock(&server.state).rival = guard;
    assert!(!create());
    assert_eq!(next(&open(&server).unwrap()).unwrap(), 1);
}

#[test]
fn a_process_reports_all_that_it_issued_at_its_rate() {
    for builder in [Counter::builder(), Counter::builder().lossless_failover()] {
        let server = new_server(Some(100));
        let (counter, copy) = (source(&server, builder), server.backup());
        assert_eq!((0..1500).map(|_| next(&counter).unwrap()).last(), Some(1500));
        // With the clocks set back too, the rate allows only 1,000, so there is no safe jump.
        server.clock.step_back(std::time::Duration::from_secs(60));
        server.restart(copy);
        assert_eq!(next(&counter).unwrap_err().kind(), ErrorKind::WritesLost);
        let refusal = source(&server, Counter::builder()).first().resume(1499, None).unwrap_err();
        assert!(refusal.to_string().contains("up to 1500"), "{refusal}");
    }
}

#[test]
fn a_total_from_before_a_jump_or_a_resume_is_not_paired_with_the_guard_from_after() {
    for (rate, builder) in [
        (Some(100), Counter::builder()),
        (None, Counter::builder()),
        (None, Counter::builder().lossless_failover()),
    ] {
        let server = new_server(rate);
        let (slow, other) = (source(&server, builder), open(&server).unwrap());
        slow.check().unwrap();
        let copy = server.backup();
        let lost = (0..20).map(|_| next(&other).unwrap()).last().unwrap();
        server.restart(copy);
        lock(&server.state).during_add = Some(Box::new(move || match rate {
            Some(_) => _ = next(&other).unwrap(),
            None => _ = other.first().resume(lost, None).unwrap(),
        }));
        let number = next(&slow).unwrap();
        assert!(number > lost, "{number} was issued twice");
    }
}

#[test]
fn a_skipped_addition_does_not_hide_a_resume_that_was_too_low() {
    for is_first_to_use_it in [false, true] {
        let server = new_server(None);
        let (running, copy) = (open(&server).unwrap(), server.backup());
        running.reserve_now(500).unwrap();
        server.restart(copy);
        source(&server, Counter::builder()).first().resume(100, None).unwrap();
        if !is_first_to_use_it {
            open(&server).unwrap();
        }
        let refusal = running.reserve_now(1000).err().map(|error| error.kind());
        assert_eq!(refusal, Some(ErrorKind::WritesLost), "{is_first_to_use_it}");
    }
}

#[test]
fn a_newcomer_does_not_jump_by_an_outdated_rate_while_others_run() {
    for is_resumed in [false, true] {
        let server = new_server(Some(100));
        let (running, copy) = (open(&server).unwrap(), server.backup());
        match is_resumed {
            true => _ = running.first().resume(50_000, None).unwrap(),
            false => running.set_rate(100_000).unwrap(),
        }
        (0..2000).for_each(|_| _ = next(&running).unwrap());
        server.restart(copy);
        let newcomer = source(&server, Counter::builder());
        for _ in 0..=10 {
            assert!(matches!(newcomer.reserve(1, &mut None), Ok(crate::wait::Attempt::Later(_))));
            server.pass(100);
        }
        assert_eq!(running.beat().unwrap_err().kind(), ErrorKind::WritesLost);
        assert_eq!(next(&newcomer).unwrap_err().kind(), ErrorKind::WritesLost);
    }
}

#[test]
fn a_running_process_jumps_at_once_and_heartbeats_do_not_prolong_a_newcomers_wait() {
    let server = new_server(Some(100));
    let running = open(&server).unwrap();
    server.restart(None);
    let started_ms = server.clock.unix_ms();
    running.check().unwrap();
    assert_eq!(server.clock.unix_ms(), started_ms);

    let trusting = source(&server, Counter::builder().lossless_failover());
    let newcomer = source(&server, Counter::builder());
    server.restart(None);
    let waits = || {
        let attempt = newcomer.reserve(0, &mut None).unwrap();
        beat(&server, &[&trusting], 1);
        matches!(attempt, crate::wait::Attempt::Later(_))
    };
    assert_eq!([waits(), waits(), waits()], [true, true, false]);
}

#[test]
fn a_stop_names_the_highest_known_number_and_never_0() {
    let server = new_server(None);
    let (running, copy) = (open(&server).unwrap(), server.backup());
    running.reserve_now(500).unwrap();
    lock(&server.state).lineage.server = "b".into();
    server.restart(copy);
    let stop = || open(&server).err().unwrap().to_string();
    assert!(stop().ends_with("any process has reserved"), "{}", stop());
    for message in [next(&running).unwrap_err().to_string(), stop()] {
        assert!(message.ends_with("(at least 500, and perhaps far more)"), "{message}");
    }
}
