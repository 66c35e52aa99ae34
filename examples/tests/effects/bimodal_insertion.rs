use crate::support::traffic;

#[test]
fn most_of_a_loop_that_thrashes_lru_stays() {
    // Eight passes over 768 lines, with room for 512.
    let hit_rate = |policy| {
        let changes =
            ["sms=1", "l2_size=64 KiB", "sm.footprint=96 KiB", "sm.requests=6144", "sm.outstanding=8", policy];
        let totals = traffic("tiny", &changes);
        totals.total("l2", "read_hits") as f64 / totals.total("l2", "sectors_read") as f64
    };
    let (lru, bimodal) = (hit_rate("l2.replacement=Lru"), hit_rate("l2.replacement=Bimodal"));
    assert!(lru < 0.05 && bimodal > 0.45, "{lru} and {bimodal}");
}
