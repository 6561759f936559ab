// Copies 16-byte elements, one an invocation.
@group(0) @binding(0) var<storage, read> input: array<vec4<u32>>;
@group(0) @binding(1) var<storage, read_write> output: array<vec4<u32>>;

@compute @workgroup_size(256)
fn copy(place: Place) {
    let item = item_of(place);
    if item < arrayLength(&output) { output[item] = input[item]; }
}
