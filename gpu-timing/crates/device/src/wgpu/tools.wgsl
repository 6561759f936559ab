@group(0) @binding(0) var<storage, read_write> sink: u32;
@group(1) @binding(0) var<storage, read> lines: array<vec4<u32>>;

@compute @workgroup_size(1)
fn empty() {}

// Each step waits for the last. lavapipe ends a shader's loops after 65,535 turns.
@compute @workgroup_size(1)
fn delay() {
    var value = sink;
    for (var step = 0u; step < 8192u; step++) {
        value = (value ^ (value >> 15u)) * 2654435761u + 1u;
    }
    sink = value;
}

// A workgroup reads 16 KiB. The lines are all zeros, so nothing is written.
@compute @workgroup_size(256)
fn flush(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let at = group.x * 1024u + thread;
    if any((lines[at] | lines[at + 256u] | lines[at + 512u] | lines[at + 768u]) != vec4(0u)) {
        sink = at;
    }
}
