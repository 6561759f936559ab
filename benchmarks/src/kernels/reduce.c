// Each group of 256 items sums 256 * LOADS packs of four words.
#define LOADS 16

KERNEL fill(GLOBAL uint *words) { words[ITEM] = ((uint)ITEM + 1) * 2654435761u; }

KERNEL reduce(GLOBAL const uint4 *packs, GLOBAL uint *sums) {
    SHARED uint partial[256];
    GLOBAL const uint4 *own = packs + (size_t)GROUP * 256 * LOADS + THREAD;
    uint sum = 0;
    for (uint i = 0; i < LOADS; i++) {
        uint4 pack = own[i * 256];
        sum += pack.x + pack.y + pack.z + pack.w;
    }
    partial[THREAD] = sum;
    for (uint width = 128; width > 0; width /= 2) {
        BARRIER();
        if (THREAD < width) partial[THREAD] += partial[THREAD + width];
    }
    if (THREAD == 0) sums[GROUP] = partial[0];
}
