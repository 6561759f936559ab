// Copies `n` 16-byte elements, one a work-item.
kernel void copy(global const uint4 *in, global uint4 *out, uint n) {
    size_t i = get_global_id(0);
    if (i < n) out[i] = in[i];
}
