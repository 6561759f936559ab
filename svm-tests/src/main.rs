//! Tests of shared virtual memory and device enqueue.

gpu_timing::main!(tests);
