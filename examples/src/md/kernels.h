// Lennard-Jones forces from a pair list, for CUDA and OpenCL. Each work-item has one atom.
// Atom i's list is `WIDTH` entries at `i * WIDTH`, ended by -1.

#ifdef __OPENCL_VERSION__
#define KERNEL kernel
#define GLOBAL global
#define FUNCTION static
#define ATOM ((int)get_global_id(0))
#else
#define KERNEL extern "C" __global__
#define GLOBAL
#define FUNCTION __device__
#define ATOM ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#endif

// The vector from j to i in the periodic box, and its squared length.
FUNCTION float separation(GLOBAL const float *x, int i, int j, float *d) {
    for (int k = 0; k < 3; k++) {
        d[k] = x[3 * i + k] - x[3 * j + k];
        d[k] -= BOX * rint(d[k] / BOX);
    }
    return d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
}

// Keeps the pairs that can come within the cut-off before the next pruning.
KERNEL void prune(GLOBAL const float *x, GLOBAL const int *outer, GLOBAL int *inner) {
    int i = ATOM, kept = 0;
    if (i >= ATOMS) return;
    for (GLOBAL const int *j = outer + i * WIDTH; *j >= 0; j++) {
        float d[3];
        if (separation(x, i, *j, d) < INNER_RADIUS * INNER_RADIUS) inner[i * WIDTH + kept++] = *j;
    }
    inner[i * WIDTH + kept] = -1;
}

KERNEL void nonbonded(GLOBAL const float *x, GLOBAL const int *inner, GLOBAL float *forces) {
    int i = ATOM;
    if (i >= ATOMS) return;
    float force[3] = {0.0f, 0.0f, 0.0f};
    for (GLOBAL const int *j = inner + i * WIDTH; *j >= 0; j++) {
        float d[3], r2 = separation(x, i, *j, d);
        if (r2 >= CUTOFF * CUTOFF) continue;
        float r6 = 1.0f / (r2 * r2 * r2), scale = 24.0f * r6 * (2.0f * r6 - 1.0f) / r2;
        // Faded out towards the cut-off, so that rounding there cannot change a force.
        scale *= fmin(1.0f, CUTOFF * CUTOFF - r2);
        for (int k = 0; k < 3; k++) force[k] += scale * d[k];
    }
    for (int k = 0; k < 3; k++) forces[3 * i + k] = force[k];
}
