// The kernels that measuring needs.

// Takes a time in proportion to `steps`. Each step needs the one before, so none can be skipped.
kernel void gpu_timing_delay(global uint *sink, ulong steps) {
    uint x = 1;
    for (ulong step = 0; step < steps; step++) x = (x ^ (x >> 7)) * 2654435761u + 1;
    *sink = x;
}

// The buffer holds zeros, so the store never happens, but the compiler must keep the load.
kernel void gpu_timing_flush(global uint4 *lines) {
    uint4 line = lines[get_global_id(0)];
    if (line.x | line.y | line.z | line.w) lines[get_global_id(0)] = 0;
}
