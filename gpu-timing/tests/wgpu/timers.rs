//! `Timer` on a queue, in an encoder and for a pass.

use gpu_timing::{Host, Outcome, Timer, gpu_test};

use super::api::wgpu::Features;
use super::api::{TimerExt, Wgpu};
use super::rig::{Churn, both_kinds, own_device};

const ROUNDS: usize = 40;

#[gpu_test(requires = [TimestampQuery])]
fn each_kind_of_span_holds_its_work_and_no_other(gpu: &Wgpu) -> Outcome {
    for churn in both_kinds(gpu)? {
        let [mut queued, mut recorded, mut of_pass] = [(); 3].map(|()| Timer::new(&churn.gpu).unwrap());
        let mut least_s = [f64::INFINITY; 3];
        for _ in 0..3 {
            let mut encoder = churn.encoder();
            churn.pass(&mut encoder, 5 * ROUNDS, None);
            recorded.start_in(&mut encoder)?;
            let timestamps = of_pass.around_pass(&encoder)?;
            churn.pass(&mut encoder, ROUNDS, timestamps.compute());
            churn.pass(&mut encoder, ROUNDS, None);
            recorded.stop_in(&mut encoder)?;
            assert!(!recorded.ready()? && recorded.elapsed().unwrap_err().to_string().contains("not been submitted"));

            let buffer = encoder.finish();
            queued.start()?;
            churn.submit(buffer);
            queued.stop()?;
            while !of_pass.ready()? {}
            for (least_s, timer) in least_s.iter_mut().zip([&queued, &recorded, &of_pass]) {
                *least_s = timer.elapsed()?.as_secs_f64().min(*least_s);
            }
        }
        least_s.into_iter().zip([7, 2, 1]).for_each(|(time_s, passes)| churn.assert_rounds(time_s, passes * ROUNDS));
    }
    Ok(())
}

#[gpu_test]
fn a_timer_that_cannot_time_says_why(gpu: &Wgpu) -> Outcome {
    let error = Timer::new(&own_device(gpu, Features::all())?).unwrap_err();
    assert!(error.to_string().contains("no timestamps"), "{error}");
    let error = Timer::new(Host)?.start_in(&mut Churn::new(gpu)?.encoder()).unwrap_err();
    assert!(error.to_string().contains("`Timer::new(&gpu)`"), "{error}");
    Ok(())
}

#[gpu_test(requires = [TimestampQuery])]
fn a_timer_that_is_seldom_read_does_not_use_up_the_timestamps(gpu: &Wgpu) -> Outcome {
    let churn = Churn::new(&own_device(gpu, Features::empty())?)?;
    let mut timer = Timer::new(&churn.gpu)?;
    for _ in 0..250 {
        let mut encoder = churn.encoder();
        (0..100).try_for_each(|_| timer.start_in(&mut encoder))?;
        churn.pass(&mut encoder, 1, None);
        timer.stop_in(&mut encoder)?;
        churn.submit(encoder.finish());
        churn.gpu.wait()?;
    }
    assert!(!timer.elapsed()?.is_zero());
    Ok(())
}
