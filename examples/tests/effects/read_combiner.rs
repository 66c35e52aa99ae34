use crate::support::traffic;

#[test]
fn reads_of_a_hot_line_share_requests_and_all_are_answered() {
    let totals =
        traffic("read_combiner.ron", &["sm.pattern=HotSpot", "sm.hot=0.5", "sm.requests=500", "sm.outstanding=16"]);
    let combined = totals.total("combiner", "combined");
    assert!(combined > 800, "{combined}");
    assert_eq!((totals.total("sm", "replies"), totals.total("l2", "sectors_read")), (2000, 4 * (2000 - combined)));
}
