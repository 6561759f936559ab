//! Attribution of records that a test writes, in orders and with losses that a device seldom gives.

use std::sync::{Arc, Mutex, MutexGuard};

use base::{DeviceInfo, RegionRow, lock};
use device::api::{Batch, Executed, Flush, LaunchListener, Tracer, TracerKind};

use super::{MOST_PENDING, UNSEEN, kernels};
use crate::guard::open;
use crate::live::tests::simulated::Stream;
use crate::live::tests::{TURN, slices};
use crate::live::trace::Category;
use crate::live::{Method, Recording};

static LISTENER: Mutex<Option<Arc<dyn LaunchListener>>> = Mutex::new(None);
static NEXT: Mutex<Batch> = Mutex::new(Batch { work: Vec::new(), delivered: 0, dropped: 0 });

struct Scripted;

impl Tracer for Scripted {
    fn take(&mut self, _: Flush) -> Batch {
        let mut next = lock(&NEXT);
        Batch {
            work: std::mem::take(&mut next.work),
            delivered: next.delivered,
            dropped: std::mem::take(&mut next.dropped),
        }
    }

    fn caution(&self, _: &str) -> Option<&'static str> {
        None
    }
}

fn start() -> (MutexGuard<'static, ()>, Recording, Stream) {
    start_with(false)
}

fn start_with(has_timeline: bool) -> (MutexGuard<'static, ()>, Recording, Stream) {
    let start = |_, listener| {
        (*lock(&LISTENER), *lock(&NEXT)) = (Some(listener), Batch::default());
        Ok(Box::new(Scripted) as _)
    };
    let tracer = Some(TracerKind { backend: "simulated", start, describe: |_| Ok(DeviceInfo::default()) });
    let (turn, method) = (lock(&TURN), Method { budget: None, tracer, keeps_outside: true, has_timeline });
    (turn, Recording::start(method).unwrap(), Stream::new(&Arc::default()))
}

/// Its records are all there once `delivered` is 1.
fn launch(id: u32, is_single: bool) {
    let listener = lock(&LISTENER).clone().unwrap();
    listener.launching(id, is_single, false);
    listener.launched(id, 1);
}

fn ran(launch: u32, name: &str, stream: u32, times_ns: impl Into<Option<[i64; 2]>>) {
    lock(&NEXT).work.push(Executed { name: name.into(), launch, device: 0, stream, times_ns: times_ns.into() });
}

#[test]
fn the_timeline_has_no_work_before_its_launch() {
    let (_turn, recording, stream) = start_with(true);
    let region = open("step", stream.target(), None);
    [1, 2].into_iter().for_each(|id| launch(id, true));
    drop(region);
    // The tracer's clock has the second kernel start just before the region opened.
    recording.snapshot();
    let early_ns = slices(&recording.take_timeline(), Category::Host)[0][0] - 1;
    ran(1, "a", 7, [early_ns - 500, early_ns - 200]);
    ran(2, "a", 7, [early_ns, early_ns + 500]);
    let (report, events) = recording.finish();
    let of = |category| slices(&events, category);
    assert_eq!(report.regions[0].span_total_ns, Some(1000));
    let (kernels, launches) = (of(Category::Kernel), of(Category::Launch));
    assert!(kernels.iter().zip(&launches).all(|(kernel, launch)| kernel[0] >= launch[0]), "{kernels:?} {launches:?}");
    let first_ns = kernels[0][0];
    assert_eq!(kernels, [[first_ns, first_ns + 300], [first_ns + 500, first_ns + 1000]]);
    assert_eq!((of(Category::Device), launches.len()), (vec![[first_ns, first_ns + 1000]], 2));
}

#[test]
fn a_call_has_its_span_once_its_last_record_has_come_in_any_order() {
    let (_turn, recording, stream) = start();
    let outer = open("outer", stream.target(), None);
    launch(1, true);
    let inner = open("inner", None, None);
    launch(2, false);
    drop((inner, outer));
    ran(2, "_Z1bv", 8, [700, 1000]);
    ran(1, "a", 7, [0, 200]);
    let early = recording.snapshot().regions;
    assert_eq!((early[0].busy_total_ns, early[0].span_total_ns, early[1].timed_calls), (Some(500), None, 0));
    ran(2, "_Z1bv", 8, [100, 300]);
    lock(&NEXT).delivered = 1;
    let [outer, inner] = recording.finish().0.regions.try_into().unwrap();
    let figures = |row: &RegionRow| (row.span_total_ns, row.span_self_ns, row.busy_total_ns, row.idle_share);
    assert_eq!(figures(&outer), (Some(1000), Some(100), Some(700), Some(0.4)));
    assert_eq!(figures(&inner), (Some(900), Some(900), Some(500), Some(400.0 / 900.0)));
    let kernel = &inner.kernels[0];
    assert_eq!(
        (&*kernel.name, &*kernel.full_name, kernel.launches, kernel.min_ns, kernel.max_ns),
        ("b", "b()", 2, 200, 300)
    );
}

#[test]
fn what_is_lost_is_counted_and_gives_no_span() {
    let (_turn, recording, stream) = start();
    let region = open("a", stream.target(), None);
    [1, 2].into_iter().for_each(|id| launch(id, true));
    drop(region);
    drop(open("empty", stream.target(), None));
    ran(1, "k", 7, [0, 100]);
    ran(2, "k", 7, None);
    ran(99, "stray", 7, [200, 300]);
    lock(&NEXT).dropped = 5;
    let report = recording.finish().0;
    let [lossy, empty, unseen] = &report.regions[..] else { panic!("{report}") };
    assert_eq!((report.dropped_records, lossy.span_total_ns, empty.span_total_ns), (6, None, None));
    assert_eq!((&*unseen.path[0], unseen.busy_total_ns), (UNSEEN, Some(100)));
    let text = report.to_string();
    assert!(text.contains("6 records were lost") && text.contains("launched no work"), "{text}");
}

#[test]
fn a_buffer_that_never_comes_back_bounds_memory_and_loses_no_finished_graph() {
    let (_turn, recording, stream) = start();
    let launches = MOST_PENDING as u32 + 1;
    for id in 0..launches {
        let _region = open("graph", stream.target(), None);
        launch(id, false);
        ran(id, "k", 7, [i64::from(id) * 10, i64::from(id) * 10 + 5]);
    }
    let report = recording.snapshot();
    assert_eq!((report.regions[0].kernels[0].launches, report.dropped_records), (launches.into(), 0));
    assert!(report.regions[0].timed_calls >= MOST_PENDING as u64 / 2);
}

#[test]
fn names_past_the_limit_fold_and_the_table_stays_narrow() {
    let (_turn, recording, _) = start();
    for id in 0..2000 {
        launch(id, true);
        ran(id, &format!("{}{id}", "long_".repeat(40)), 7, [i64::from(id) * 10, i64::from(id) * 10 + 5]);
    }
    let report = recording.finish().0;
    let (all, text) = (&report.regions[0].kernels, report.to_string());
    assert_eq!((all.len(), &*all[0].name, all[0].launches), (kernels::MOST_IN_A_ROW + 1, kernels::FOLDED, 976));
    assert!(text.contains("1005 more") && text.contains("more kernel names than fit"), "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 120), "{text}");
}
