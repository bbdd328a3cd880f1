//! Other crates' traits.

use casflake::{Generator, Id};

mod serde_forms {
    use super::*;
    use casflake::TypedId;
    use serde::{Deserialize, Serialize};

    struct Order;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Row {
        id: TypedId<Order>,
        #[serde(with = "casflake::as_number")]
        number: Id,
    }

    #[test]
    fn json_has_a_string_and_binary_has_eight_bytes() {
        let id = Id::from(u64::MAX - 1);
        let row = Row { id: id.into(), number: id };
        let json = r#"{"id":"18446744073709551614","number":18446744073709551614}"#;
        assert_eq!(serde_json::to_string(&row).unwrap(), json);
        assert_eq!(serde_json::from_str::<Row>(json).unwrap(), row);
        assert_eq!(postcard::to_allocvec(&id).unwrap(), id.to_be_bytes());
        assert_eq!(
            postcard::from_bytes::<Row>(&postcard::to_allocvec(&row).unwrap()).unwrap(),
            row
        );
        assert_eq!(
            serde_json::from_str::<casflake::Layout>("\"leaf\"").unwrap(),
            casflake::Layout::LEAF
        );
    }

    casflake::prefixed_id!(OrderId = "ord" for Order);

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Document {
        id: Id,
        order: OrderId,
    }

    const DOCUMENT: Document =
        Document { id: Id::from_u64(7), order: OrderId::from_u64(496_830_748_901_259_230) };

    #[test]
    fn xml_reads_back_its_elements() {
        let xml = quick_xml::se::to_string(&DOCUMENT).unwrap();
        assert_eq!(xml, "<Document><id>7</id><order>ord_0DS8RXW6W0DYY</order></Document>");
        assert_eq!(quick_xml::de::from_str::<Document>(&xml).unwrap(), DOCUMENT);
    }

    #[test]
    fn both_of_bsons_writers_store_strings_and_old_arrays_still_read() {
        let (raw, strings) = (
            bson::serialize_to_vec(&DOCUMENT).unwrap(),
            bson::doc! { "id": "7", "order": "ord_0DS8RXW6W0DYY" },
        );
        assert_eq!(
            (&raw, bson::serialize_to_document(&DOCUMENT).unwrap()),
            (&strings.to_vec().unwrap(), strings)
        );
        let old = bson::doc! { "id": [0, 0, 0, 0, 0, 0, 0, 7], "order": "ord_0DS8RXW6W0DYY" };
        for bytes in [raw, old.to_vec().unwrap()] {
            assert_eq!(bson::deserialize_from_slice::<Document>(&bytes).unwrap(), DOCUMENT);
        }
    }

    #[test]
    fn a_prefixed_id_needs_its_prefix_in_text_and_is_eight_bytes_in_binary() {
        assert!(
            ["7", r#""7""#, r#""usr_0DS8RXW6W0DYY""#]
                .iter()
                .all(|json| serde_json::from_str::<OrderId>(json).is_err())
        );
        assert_eq!(
            postcard::from_bytes::<OrderId>(&DOCUMENT.order.to_be_bytes()).unwrap(),
            DOCUMENT.order
        );
        assert_eq!(
            schemars::schema_for!(OrderId).to_value()["pattern"],
            "^ord_[0-9A-F][0-9A-HJKMNP-TV-Z]{12}$"
        );
        let key = casflake::PublicIdKey::new(&[7; 16]);
        let shown = serde_json::to_string(&DOCUMENT.order.conceal(&key)).unwrap();
        assert_eq!(shown, format!("\"ord_{}\"", key.conceal(*DOCUMENT.order)));
        assert_eq!(
            serde_json::from_str::<casflake::PrefixedPublicId<Order>>(&shown).unwrap().reveal(&key),
            DOCUMENT.order
        );
    }

    #[test]
    fn numbers_work_in_options_and_lists() {
        #[derive(Debug, PartialEq, Serialize, Deserialize)]
        struct Links(
            #[serde(with = "casflake::as_number")] Option<OrderId>,
            #[serde(with = "casflake::as_number")] Vec<Option<Id>>,
        );
        let links = Links(Some(OrderId::from_u64(1)), vec![Some(2.into()), None]);
        assert_eq!(serde_json::to_string(&links).unwrap(), "[1,[2,null]]");
        assert_eq!(serde_json::from_str::<Links>(r#"["1",[2,null]]"#).unwrap(), links);
        assert_eq!(
            postcard::from_bytes::<Links>(&postcard::to_allocvec(&links).unwrap()).unwrap(),
            links
        );
    }

    #[test]
    fn settings_are_read_and_a_status_is_written() {
        let read = |json| serde_json::from_str::<casflake::Config>(json);
        let ids =
            read(r#"{"unguarded": true, "worker": "orders-30", "worker_count": 4, "store": null}"#)
                .unwrap()
                .open()
                .unwrap();
        let status = serde_json::to_value(ids.status()).unwrap();
        assert_eq!(
            (&status["healthy"], &status["worker"], &status["trouble"]),
            (&true.into(), &120.into(), &serde_json::Value::Null)
        );
        assert!(
            read(r#"{"wroker": 1}"#)
                .unwrap_err()
                .to_string()
                .contains("\"wroker\" is not a setting")
        );
    }

    #[test]
    fn integers_are_accepted_and_floats_refused() {
        assert_eq!(
            serde_json::from_str::<Id>("1278735254782615553").unwrap(),
            Id::from(1278735254782615553)
        );
        for (json, word) in [
            ("1.23E+18", "rounded"),
            ("7.0", "rounded"),
            ("\"1.23E+18\"", "rounded"),
            ("-1", "negative"),
        ] {
            assert!(
                serde_json::from_str::<Id>(json).unwrap_err().to_string().contains(word),
                "{json}"
            );
        }
    }
}

#[test]
fn the_schemas_describe_a_string_of_digits() {
    type OrderId = casflake::TypedId<str>;
    let utoipa = serde_json::to_value(<OrderId as utoipa::PartialSchema>::schema()).unwrap();
    for schema in [schemars::schema_for!(OrderId).to_value(), utoipa] {
        assert_eq!([&schema["type"], &schema["pattern"]], ["string", "^[0-9]{1,20}$"]);
    }
}

#[test]
fn a_block_gives_rayon_the_same_ids_in_the_same_order() {
    use rayon::prelude::*;
    let block = || Generator::for_tests().next_block(100_001).unwrap();
    let parallel: Vec<Id> = block().into_par_iter().with_max_len(37).collect();
    assert!(parallel.iter().copied().eq(block()));
    assert!(
        block()
            .into_par_iter()
            .rev()
            .zip(parallel.par_iter().rev())
            .all(|(id, expected)| id == *expected)
    );
}

#[test]
fn public_ids_reverse_and_show_no_pattern() {
    use casflake::PublicIdKey;
    // The vector of Speck64/128, from its designers' paper. It pins the byte order for good.
    let key = PublicIdKey::new(&0x1b1a1918_13121110_0b0a0908_03020100_u128.to_be_bytes());
    assert_eq!(u64::from(key.conceal(Id::from(0x3b726574_7475432d))), 0x8c6fa548_454e028b);
    assert!(!format!("{key:?}").contains(char::is_numeric));

    let ids: Vec<_> = Generator::for_tests().next_block(10_000).unwrap().into_iter().collect();
    assert!(ids.iter().all(|&id| key.reveal(key.conceal(id).to_string().parse().unwrap()) == id));
    let flips = |pair: &[Id]| {
        (u64::from(key.conceal(pair[0])) ^ u64::from(key.conceal(pair[1]))).count_ones()
    };
    assert!((315_000..325_000).contains(&ids.windows(2).map(flips).sum::<u32>()));
}

#[test]
fn opentelemetry_gets_valid_distinct_ids() {
    use opentelemetry::trace::{Span, Tracer, TracerProvider};
    let tracer = opentelemetry_sdk::trace::SdkTracerProvider::builder()
        .with_id_generator(casflake::TraceIds)
        .build()
        .tracer("test");
    let [one, other] = [(); 2].map(|()| tracer.start("span").span_context().clone());
    assert!(
        one.is_valid() && one.trace_id() != other.trace_id() && one.span_id() != other.span_id()
    );
}

#[test]
fn operators_hear_of_claims_steps_and_outages() {
    use metrics_util::debugging::{DebugValue, DebuggingRecorder};
    use std::time::Duration;
    let folder = tempfile::tempdir().unwrap();
    let [log, path] = ["log", "ids.state"].map(|name| folder.path().join(name));
    tracing_subscriber::fmt().with_writer(std::fs::File::create(&log).unwrap()).init();
    let recorder = DebuggingRecorder::new();
    let snapshotter = recorder.snapshotter();
    recorder.install().unwrap();
    let soon = |holds: &dyn Fn() -> bool| {
        assert!((0..3000).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            holds()
        }));
    };
    let logs = |text: &str| soon(&|| std::fs::read_to_string(&log).unwrap().contains(text));
    let reports = |name: &str, value: f64| {
        soon(&|| {
            snapshotter.snapshot().into_vec().iter().any(|metric| {
                metric.0.key().name() == name && metric.3 == DebugValue::Gauge(value.into())
            })
        });
    };

    let clock = casflake::ManualClock::at_unix_ms(1_750_000_000_000);
    let _ids = Generator::builder().worker(7).clock(clock.clone()).open(&path).unwrap();
    logs("claimed a worker worker=7");
    clock.step_back(Duration::from_secs(30));
    logs("skew_ms=30000");
    reports("casflake_skew_seconds", 30.0);

    let whole = std::fs::read(&path).unwrap();
    std::fs::write(&path, "damaged").unwrap();
    clock.advance(Duration::from_secs(1));
    logs("cannot use the store");
    std::fs::write(&path, whole).unwrap();
    logs("answers again");
    clock.step_forward(Duration::from_secs(40));
    logs("step_ms=40000");
    reports("casflake_store_up", 1.0);

    // A stop is logged as a stop, even straight after another failure.
    let path = folder.path().join("orders.state");
    casflake::Counter::builder().init(&path, "orders").unwrap();
    let _orders = casflake::Counter::open(&path, "orders").unwrap();
    std::fs::write(&path, "damaged").unwrap();
    logs("orders.state is empty, damaged");
    std::fs::remove_file(&path).unwrap();
    logs("the sequence has stopped");
}
