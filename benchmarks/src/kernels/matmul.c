// C = A B, row-major, with A m by k and B k by n. A group of 256 items makes a 128 by 128 tile of C,
// 8 by 8 an item, from slices of depth 8 in shared memory.
#define TILE 128
#define DEPTH 8

KERNEL matmul(GLOBAL const float *a, GLOBAL const float *b, GLOBAL float *c, uint m, uint n, uint k) {
    // The padding puts a column's stores in different banks.
    SHARED float a_slice[DEPTH][TILE + 4], b_slice[DEPTH][TILE];
    uint across = (n + TILE - 1) / TILE, top = GROUP / across * TILE, left = GROUP % across * TILE;
    uint y = THREAD / 16, x = THREAD % 16;
    float sum[8][8] = {{0}};
    for (uint from = 0; from < k; from += DEPTH) {
#pragma unroll
        for (uint pass = 0; pass < TILE * DEPTH / 256; pass++) {
            uint at = pass * 256 + THREAD;
            uint row = top + at / DEPTH, a_depth = from + at % DEPTH, column = left + at % TILE, b_depth = from + at / TILE;
            a_slice[at % DEPTH][at / DEPTH] = row < m && a_depth < k ? a[(size_t)row * k + a_depth] : 0;
            b_slice[at / TILE][at % TILE] = column < n && b_depth < k ? b[(size_t)b_depth * n + column] : 0;
        }
        BARRIER();
#pragma unroll
        for (uint depth = 0; depth < DEPTH; depth++) {
#pragma unroll
            for (uint i = 0; i < 8; i++) {
#pragma unroll
                for (uint j = 0; j < 8; j++) sum[i][j] += a_slice[depth][y * 8 + i] * b_slice[depth][j / 4 * 64 + x * 4 + j % 4];
            }
        }
        BARRIER();
    }
#pragma unroll
    for (uint i = 0; i < 8; i++) {
#pragma unroll
        for (uint j = 0; j < 8; j++) {
            uint row = top + y * 8 + i, column = left + j / 4 * 64 + x * 4 + j % 4;
            if (row < m && column < n) c[(size_t)row * n + column] = sum[i][j];
        }
    }
}
