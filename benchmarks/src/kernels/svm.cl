// Each item adds up four vectors that lie a grid apart.
kernel void read_all(global const uint4 *in, global uint *sums) {
    size_t i = get_global_id(0), items = get_global_size(0);
    uint4 sum = in[i] + in[i + items] + in[i + 2 * items] + in[i + 3 * items];
    sums[i] = sum.x + sum.y + sum.z + sum.w;
}
