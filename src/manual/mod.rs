//! The manual, from a first ID to a fleet in production.
//!
//! | Page | Covers |
//! |---|---|
//! | [Getting started](guide) | From `cargo add` to a fleet, and the terms that the other pages use |
//! | [Workers, layout and rate](choosing) | A generator's settings, sharding, and which call to use |
//! | [Which kind of ID](schemes) | Snowflake IDs, UUIDs, segments and counters |
//! | [In a service](service) | Settings, features, JSON, ORMs, prefixed and public IDs, and metrics |
//! | [Running a fleet](fleet) | Database rights, connections, URLs, TLS and outages |
//! | [In containers](kubernetes) | Deployments, StatefulSets and probes |
//! | [When a clock is wrong](clocks) | Clocks that jump or disagree |
//! | [Failover](failover) | Database restarts and restores, and what nothing can detect |
//! | [Runbook](runbook) | Each alert, and what to type |
//! | [The command](command) | `next`, `decode`, `audit` and the rest |
//! | [IDs over HTTP](serve) | `casflake serve`, also in place of Leaf or Tinyid |
//! | [Moving from another generator](migrating) | MyBatis-Plus, Hutool, ShardingSphere, Leaf, Tinyid and ferroid |
//! | [Design](design) | The promises, how they are kept, and the stored formats |
//! | [Proof](proof) | Loom models, simulation, fuzzing, and the platforms tried |
//! | [Speed](speed), [other crates](comparison) | Figures, their method, and where casflake loses |
//! | [Changelog](changelog) | What each version adds, and how to upgrade |
//!
//! These modules hold only text, and cannot be imported.

// The pages are read both here and in a checkout, where a link needs a different target. So a page
// links by label, as in `[text][fleet.md#tls]`, and defines the label at its end for the checkout.
// `links.md` defines it for rustdoc, and wins because it comes first. The label is the target's
// path from `docs`.

/// Makes a module for each Markdown page.
macro_rules! pages {
    ($($(#[$attribute:meta])* $name:ident: $path:literal,)+) => {$(
        $(#[$attribute])*
        #[doc = include_str!("links.md")]
        #[doc = include_str!(concat!("../../", $path))]
        pub mod $name {}
    )+};
}

/// Makes a module for each other file, which it shows between two lines of Markdown.
macro_rules! files {
    ($($name:ident: $title:literal, $open:literal $path:literal $close:literal,)+) => {$(
        #[doc = concat!($title, "\n\n", $open, "\n", include_str!(concat!("../../", $path)), $close)]
        pub mod $name {}
    )+};
}

pages! {
    changelog: "CHANGELOG.md",
    choosing: "docs/choosing.md",
    clocks: "docs/clocks.md",
    command: "docs/command.md",
    comparison: "docs/comparison.md",
    design: "docs/design.md",
    failover: "docs/failover.md",
    fleet: "docs/fleet.md",
    guide: "docs/guide.md",
    kubernetes: "docs/kubernetes.md",
    migrating: "docs/migrating.md",
    proof: "docs/proof.md",
    runbook: "docs/runbook.md",
    schemes: "docs/schemes.md",
    serve: "docs/serve.md",
    #[cfg(any(not(doctest), all(feature = "public-id", feature = "serde")))]
    service: "docs/service.md",
    speed: "docs/speed.md",
}

files! {
    alerts: "Alert rules for Prometheus", "```yaml" "docs/alerts.yml" "```",
}

/// The example programs
// Cargo builds them as examples, so they need not be doc tests too.
#[cfg(not(doctest))]
pub mod examples {
    files! {
        bulk_load: "A bulk load on rayon", "````" "examples/bulk_load.rs" "````",
        order_service: "An order service on axum", "````" "examples/order_service.rs" "````",
        sharding: "Sharding by ID", "````" "examples/sharding.rs" "````",
    }
}

/// Measured figures
pub mod results {
    pages! {
        command: "docs/results/command.md",
        counters: "docs/results/counters.md",
        peers: "docs/results/peers.md",
        requests: "docs/results/requests.md",
        schemes: "docs/results/schemes.md",
        serve: "docs/results/serve.md",
        stores: "docs/results/stores.md",
        text: "docs/results/text.md",
    }

    files! {
        peers_chart: "Nanoseconds for each ID", "<div>" "docs/results/peers.svg" "</div>",
        schemes_chart: "Each kind of ID as a primary key", "<div>" "docs/results/schemes.svg" "</div>",
    }
}

/// Makes the README's example into a test.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
