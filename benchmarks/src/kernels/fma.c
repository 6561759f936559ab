// CHAINS independent chains of fused multiply-adds on `V`, a scalar on a GPU and a vector on a CPU.
// `seeds` holds the factor, the term, and then 64 sets of starting values.
KERNEL chains(GLOBAL const V *seeds, GLOBAL V *out, uint rounds) {
    V factor = seeds[0], term = seeds[1], x[CHAINS];
#pragma unroll
    for (uint chain = 0; chain < CHAINS; chain++) x[chain] = seeds[2 + ITEM % 64 * CHAINS + chain];
    for (uint round = 0; round < rounds; round++) {
#pragma unroll
        for (uint step = 0; step < STEPS; step++) {
#pragma unroll
            for (uint chain = 0; chain < CHAINS; chain++) x[chain] = fma(x[chain], factor, term);
        }
    }
#pragma unroll
    for (uint chain = 1; chain < CHAINS; chain++) x[0] += x[chain];
    out[ITEM] = x[0];
}
