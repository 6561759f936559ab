#define GROUP 64

// A chain's counters: dispatches that ran, enqueues that were refused, and dispatches that those cost.
enum { RAN, REFUSED, FORGONE, COUNTERS };

// The counts are atomic. Without that, Intel's compiler runs a kernel whose items all do the same once a group.
void extend(global uint *counts, uint left) {
    int status = enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(GROUP, GROUP), ^{
        if (get_global_id(0) == 0) {
            atomic_inc(&counts[RAN]);
            if (left > 1) extend(counts, left - 1);
        }
    });
    if (status != CLK_SUCCESS) {
        atomic_inc(&counts[REFUSED]);
        atomic_add(&counts[FORGONE], left);
    }
}

kernel void parent(global uint *counts, uint level) {
    extend(counts + get_global_id(0) * COUNTERS, level);
}
