// tests/faults.rs breaks these kernels by replacing parts of their text.

#define CHILD_ITEMS 4

// Takes time in a way that the compiler cannot remove.
void dawdle(volatile global uint *scratch, uint rounds) {
    for (uint round = 0; round < rounds; round++) atomic_inc(scratch);
}

void descend(global uint *runs, global uint *refused, uint level, uint depth) {
    int status = enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(CHILD_ITEMS), ^{
        uint item = get_global_id(0);
        atomic_inc(&runs[level * CHILD_ITEMS + item]);
        if (item == 0 && level + 1 < depth) descend(runs, refused, level + 1, depth);
    });
    if (status != CLK_SUCCESS) atomic_inc(refused);
}

// Each item starts a chain of `depth` children, and each item of each child has a counter of its own.
kernel void chains(global uint *runs, global uint *refused, uint depth) {
    descend(runs + get_global_id(0) * depth * CHILD_ITEMS, refused, 0, depth);
}

void copy_span(global const uint *written, global uint *seen, uint first, uint count) {
    for (uint i = first; i < first + count; i++) seen[i] = written[i];
}

// One item enqueues a child, and only later do the items that it must wait for write what it copies.
kernel void write_late(global const uint *values, global uint *written, global uint *seen, global uint *scratch,
                       uint whole_kernel) {
    uint i = get_global_id(0), count = whole_kernel ? get_global_size(0) : get_local_size(0);
    kernel_enqueue_flags_t flags = whole_kernel ? CLK_ENQUEUE_FLAGS_WAIT_KERNEL : CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP;
    if (i % count == 0) {
        enqueue_kernel(get_default_queue(), flags, ndrange_1D(1), ^{ copy_span(written, seen, i, count); });
    }
    dawdle(scratch, 2000);
    written[i] = values[i];
}

// Appends a digit, slowly enough that steps which overlap lose one.
void append(volatile global uint *number, global uint *scratch, uint digit) {
    uint before = *number;
    dawdle(scratch, 20000);
    *number = before * 16 + digit;
}

// The steps are enqueued as 2, 3, 1. Only their events put them in order.
kernel void follow_events(global uint *numbers, global uint *scratch) {
    global uint *number = numbers + get_global_id(0);
    queue_t queue = get_default_queue();
    kernel_enqueue_flags_t now = CLK_ENQUEUE_FLAGS_NO_WAIT;
    ndrange_t one = ndrange_1D(1);
    clk_event_t user = create_user_event(), second, marker;
    enqueue_kernel(queue, now, one, 1, &user, &second, ^{ append(number, scratch, 2); });
    enqueue_marker(queue, 1, &second, &marker);
    enqueue_kernel(queue, now, one, 1, &marker, NULL, ^{ append(number, scratch, 3); });
    int status = enqueue_kernel(queue, now, one, ^{
        append(number, scratch, 1);
        set_user_event_status(user, CL_COMPLETE);
        release_event(user);
    });
    // Otherwise the others would wait for ever.
    if (status != CLK_SUCCESS) set_user_event_status(user, CL_COMPLETE);
    release_event(second);
    release_event(marker);
}

kernel void slow_child(global uint *count, global ulong *child_ns, uint rounds) {
    clk_event_t child;
    int status = enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), 0, NULL, &child,
                                ^{ dawdle(count, rounds); });
    if (status != CLK_SUCCESS) return;
    capture_event_profiling_info(child, CLK_PROFILING_COMMAND_EXEC_TIME, child_ns);
    release_event(child);
}
