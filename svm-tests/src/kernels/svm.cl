// tests/faults.rs breaks these kernels by replacing parts of their text.

uint mix_in(uint value, uint with) { return value * 31 + with; }

kernel void transform(global const uint *in, global uint *out) {
    uint i = get_global_id(0);
    out[i] = mix_in(in[i], i);
}

kernel void touch_sparsely(global uchar *base, ulong stride) {
    ulong offset = get_global_id(0) * stride;
    global ulong *spot = (global ulong *)(base + offset);
    *spot = ~*spot + offset;
}

// Slow enough that a command which did not wait for it would see its input.
kernel void churn(global uint *data, uint key) {
    uint i = get_global_id(0), value = data[i];
    for (uint round = 0; round < 64; round++) value = mix_in(value, key) ^ i;
    data[i] = value;
}

kernel void flip_byte(global uchar *byte, global uint *seen, uint slot) {
    seen[slot] = *byte;
    *byte = ~*byte;
}

uint take(global uint *from, uint i, uint mark) {
    if (!from) return 0;
    uint value = from[i];
    from[i] = value + mark;
    return value;
}

kernel void arguments(uint8 vector, global uint *first, uint scalar, global uint *second, global uint *out) {
    uint i = get_global_id(0), lanes[8];
    vstore8(vector, 0, lanes);
    out[i] = mix_in(mix_in(mix_in(lanes[i % 8], take(first, i, 1)), scalar), take(second, i, 2));
}

typedef struct Node {
    global struct Node *next;
    uint key, value, visits, unused;
} Node;

// Each item looks for one key, in at most `most` nodes. A miss gives the number of nodes that it passed.
kernel void search(global Node *head, uint most, global const uint *keys, global uint2 *answers) {
    uint i = get_global_id(0), passed = 0;
    global Node *node = head;
    for (; node && passed < most && node->key != keys[i]; node = node->next) passed++;
    bool is_found = node && passed < most;
    answers[i] = (uint2)(is_found, is_found ? node->value : passed);
    if (is_found) node->visits += 1;
}

kernel void reverse(global Node *head, uint most) {
    global Node *previous = 0, *node = head;
    for (uint place = 0; node && place < most; place++) {
        global Node *next = node->next;
        node->value = mix_in(node->value, place);
        node->next = previous;
        previous = node;
        node = next;
    }
}

kernel void count_even_bytes(volatile global uchar *bytes, uint rounds) {
    size_t own = 2 * get_global_id(0);
    for (uint round = 0; round < rounds; round++) bytes[own] += 1;
}

#if __OPENCL_C_VERSION__ == 200 || defined(__opencl_c_atomic_scope_all_devices)
#define SHARED_ADD(word, n) \
    atomic_fetch_add_explicit((volatile global atomic_uint *)(word), n, memory_order_relaxed, memory_scope_all_svm_devices)
#else
// Debian's PoCL advertises SVM atomics, but has no name for their scope.
#define SHARED_ADD(word, n) atomic_add(word, n)
#endif

// Adds until the host says stop. Reports its adds, and how often the host's came between two of them.
kernel void contend(volatile global uint *counter, volatile global uint *stop, uint most, global uint *report) {
    uint adds = 0, interleavings = 0, next = 0;
    while (adds < most && (adds % 64 || !SHARED_ADD(stop, 0u))) {
        uint seen = SHARED_ADD(counter, 1u);
        interleavings += seen != next;
        next = seen + 1;
        adds++;
    }
    report[0] = adds;
    report[1] = interleavings;
}
