//! Other systems' layouts. What a preset means never changes.

use super::Layout;
use crate::clock::Ticks;

const CLASSIC: &[(&str, u32)] =
    &[("time", 41), ("datacenter", 5), ("machine", 5), ("sequence", 12)];
const ONE_WORKER_FIELD: &[(&str, u32)] = &[("time", 41), ("worker", 10), ("sequence", 12)];

macro_rules! presets {
    ($($(#[$doc:meta])+ $constant:ident $name:literal: $fields:expr, $tick_ms:literal ms from $epoch_ms:literal;)+) => {
        impl Layout {
            $(
                $(#[$doc])+
                #[doc = concat!("\n\nIts name is `", $name, "`.")]
                pub const $constant: Layout =
                    Layout::unchecked($fields, Ticks { epoch_ms: $epoch_ms, tick_ms: $tick_ms });
            )+

            /// Every preset, with the name that parses to it.
            pub const PRESETS: &[(&str, Layout)] = &[$(($name, Layout::$constant)),+];
        }
    };
}

presets! {
    /// Time 41, datacenter 5, machine 5, sequence 12, from 2024 to 2093.
    DEFAULT "default": CLASSIC, 1 ms from 1_704_067_200_000;
    /// Twitter's Snowflake, which MyBatis-Plus and Hutool also use.
    TWITTER "twitter": CLASSIC, 1 ms from 1_288_834_974_657;
    /// Leaf's Snowflake mode, and bwmarrin/snowflake.
    LEAF "leaf": ONE_WORKER_FIELD, 1 ms from 1_288_834_974_657;
    /// Apache ShardingSphere, with its epoch in UTC.
    SHARDINGSPHERE "shardingsphere": ONE_WORKER_FIELD, 1 ms from 1_477_958_400_000;
    /// Discord. It has 64 bits, so IDs outgrow an `i64` in 2084.
    DISCORD "discord": &[("time", 42), ("worker", 5), ("process", 5), ("sequence", 12)], 1 ms from 1_420_070_400_000;
    /// Instagram. It has 64 bits, so IDs outgrow an `i64` in 2046.
    INSTAGRAM "instagram": &[("time", 41), ("shard", 13), ("sequence", 10)], 1 ms from 1_314_220_021_721;
    /// Sonyflake version 1: a tick of 10 ms, and the sequence above the machine.
    ///
    /// The low 16 bits are the machine, so `id % shards` is [not even](Layout#sharding): with a
    /// power of two up to 65,536, all of one machine's IDs go to one shard.
    SONYFLAKE "sonyflake": &[("time", 39), ("sequence", 8), ("machine", 16)], 10 ms from 1_409_529_600_000;
    /// Mastodon, which has no worker bits.
    MASTODON "mastodon": &[("time", 48), ("sequence", 16)], 1 ms from 0;
    /// TSID with 1,024 nodes. It has 64 bits, so IDs outgrow an `i64` in 2089.
    TSID "tsid": &[("time", 42), ("node", 10), ("sequence", 12)], 1 ms from 1_577_836_800_000;
    /// Baidu's UidGenerator. It ran out on 2024-11-20, so it only decodes.
    BAIDU "baidu": &[("time", 28), ("worker", 22), ("sequence", 13)], 1000 ms from 1_463_673_600_000;
    /// Time 41, worker 4, sequence 8, from 2024: 53 bits, which a JavaScript number holds exactly.
    JS_SAFE "js-safe": &[("time", 41), ("worker", 4), ("sequence", 8)], 1 ms from 1_704_067_200_000;
}
