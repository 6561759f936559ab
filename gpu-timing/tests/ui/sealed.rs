use gpu_timing::Backend;

fn reaches_inside<B: Backend>(device: &B) {
    let _ = device.opened();
}

fn main() {}
