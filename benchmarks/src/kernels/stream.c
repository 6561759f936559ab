// STREAM's kernels, 16 bytes an item. `REAL` is float or double, and `RESULT` an expression in x and y.
#define LANES (16 / sizeof(REAL))
typedef struct ALIGNED(16) { REAL lane[LANES]; } Pack;

// Small whole numbers, so that every result is exact. The periods are prime.
KERNEL fill(GLOBAL REAL *a, GLOBAL REAL *b) {
    a[ITEM] = (uint)ITEM % 1021 + 1;
    b[ITEM] = (uint)ITEM % 509 + 1;
}

KERNEL stream(GLOBAL const Pack *__restrict__ a, GLOBAL const Pack *__restrict__ b, GLOBAL Pack *__restrict__ out) {
    Pack xs = a[ITEM], ys = ARRAYS_READ == 2 ? b[ITEM] : xs, result;
    for (uint i = 0; i < LANES; i++) {
        REAL x = xs.lane[i], y __attribute__((unused)) = ys.lane[i];
        result.lane[i] = RESULT;
    }
    out[ITEM] = result;
}
