//! CUDA work whose samples alone would give a wrong time, on a real device or the stand-in.

use end_to_end::spin::EMPTY_KERNEL_S;
use end_to_end::{State, measure, program, stand_in};
use gpu_timing::{Cuda, gpu_test};

const LOOP: &str = "gpu_timing/loop/time/cpu/mean";

fn scenario(gpu: &Cuda, name: &str, flags: &[&str], status: i32) -> Vec<State> {
    let mut command = program!("misleading-cuda");
    measure(command.args(["-d", &gpu.ordinal().to_string(), "--max-time", "0.3", "-b", name]).args(flags), status)
}

#[gpu_test]
fn work_whose_cost_lies_in_a_few_calls_shows_its_mean(gpu: &Cuda) {
    for every in [15, 50] {
        let state = scenario(gpu, "deferred", &["-a", &format!("every={every}")], 0).remove(0);
        assert!(state.doubts("uneven") && !state.doubts("traced"), "{:?}", state.doubt_kinds());
        for tag in ["nv/cold/time/gpu/mean", "nv/batch/time/gpu/mean"] {
            let mean_s = state.number(tag).unwrap();
            assert!((80e-6..125e-6).contains(&mean_s), "every {every}: {tag} is {mean_s}");
        }
    }
}

#[gpu_test]
fn work_on_another_thread_or_in_another_context_has_its_whole_time_or_none(gpu: &Cuda) {
    let [honest, thread, context] = &scenario(gpu, "hidden", &[], 1)[..] else { panic!("a state is missing") };
    for state in [honest, thread] {
        assert!((105e-6..112e-6).contains(&state.cold_s()), "{}: {}", state.point(), state.cold_s());
    }
    assert!(!honest.doubts("traced"));
    context.assert_failed("another CUDA context");
}

#[gpu_test]
fn cupti_names_a_callback_and_another_context(gpu: &Cuda) {
    scenario(gpu, "callback", &["--timer", "cupti"], 1)[0].assert_failed("it queues a host callback");
    scenario(gpu, "hidden", &["--timer", "cupti", "-a", "by=context"], 1)[0].assert_failed("another CUDA context");
}

#[gpu_test]
fn a_slow_host_shows_in_the_loop_and_not_in_the_time(gpu: &Cuda) {
    let state = scenario(gpu, "slow_host", &[], 0).remove(0);
    assert!((50e-6..52e-6).contains(&state.cold_s()) && state.number(LOOP).unwrap() >= 500e-6);
    assert!(state.doubts("launch-bound") && !state.doubts("traced"), "{:?}", state.doubt_kinds());
}

#[gpu_test]
fn large_arguments_are_not_in_the_time(gpu: &Cuda) {
    // How much longer than its argument a spin runs depends on the card, so on a real one CUPTI gives the true time.
    let traced = (!stand_in::plays(gpu)).then(|| scenario(gpu, "large_arguments", &["--timer", "cupti"], 0));
    for (index, state) in scenario(gpu, "large_arguments", &[], 0).iter().enumerate() {
        let error_s = state.cold_s() - traced.as_ref().map_or(10e-6 + EMPTY_KERNEL_S, |states| states[index].cold_s());
        assert!(error_s.abs() < 0.3e-6 && !state.doubts("two-modes"), "{}: {error_s:e}", state.point());
    }
}

#[gpu_test]
fn no_line_survives_the_flush_and_no_window_the_state(gpu: &Cuda) {
    let states = scenario(gpu, "kept_in_cache", &["--no-batch"], 0);
    for state in &states {
        assert!((0.95..1.05).contains(&(state.cold_s() / states[0].cold_s())), "{}: {}", state.point(), state.cold_s());
        for column in ["gpu_timing/column/limit found", "gpu_timing/column/window found"] {
            assert_eq!(state.summary(column), states[0].summary(column), "{}", state.point());
        }
    }
}

#[gpu_test]
fn the_sustained_time_comes_with_its_clock_power_and_energy(gpu: &Cuda) {
    let state = scenario(gpu, "sustained", &[], 0).remove(0);
    let [seconds, clock_hz, watts, joules] = ["time/gpu/mean", "sm_clock_rate/mean", "power/mean", "energy/per_call"]
        .map(|tag| state.number(&format!("gpu_timing/sustained/{tag}")).unwrap_or_else(|| panic!("no {tag}")));
    assert!(seconds >= 500e-6 && clock_hz > 1e8 && (5.0..2000.0).contains(&watts), "{seconds} {clock_hz} {watts}");
    assert!((joules / (watts * seconds) - 1.0).abs() < 1e-9 && !state.doubts("power-limited"));
    for kind in ["nv/cold", "nv/batch", "gpu_timing/loop"] {
        assert!(state.number(&format!("{kind}/sm_clock_rate/mean")).is_some(), "{kind}");
    }
}
