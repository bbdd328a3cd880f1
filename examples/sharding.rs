//! Shards by `id % 4` at low traffic, where a classic Snowflake would send every row to shard 0.
//!
//! This needs a layout whose last field is the sequence, as the default's is. Under `sonyflake` the
//! low bits are the machine, so all of one machine's rows would go to one shard: hash the ID there.

use std::{thread, time::Duration};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let ids = casflake::Generator::builder().worker(7).open(folder.path().join("ids.state"))?;

    let mut rows = [0; 4];
    for _ in 0..400 {
        rows[(u64::from(ids.next_id()?) % 4) as usize] += 1;
        thread::sleep(Duration::from_millis(2));
    }
    println!("rows in each shard: {rows:?}");
    Ok(())
}
