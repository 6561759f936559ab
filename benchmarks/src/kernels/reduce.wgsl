// Each workgroup of 256 invocations sums 256 * LOADS packs of four words.
const LOADS = 16u;

@group(0) @binding(0) var<storage, read_write> words: array<u32>;

@compute @workgroup_size(256)
fn fill(place: Place) { words[item_of(place)] = (item_of(place) + 1u) * 2654435761u; }

@group(0) @binding(0) var<storage, read> packs: array<vec4<u32>>;
@group(0) @binding(1) var<storage, read_write> sums: array<u32>;
var<workgroup> partials: array<u32, 256>;

@compute @workgroup_size(256)
fn reduce(place: Place) {
    let first = group_of(place) * 256u * LOADS + place.thread;
    var sum = vec4(0u);
    for (var load = 0u; load < LOADS; load++) { sum += packs[first + load * 256u]; }
    partials[place.thread] = sum.x + sum.y + sum.z + sum.w;
    for (var width = 128u; width > 0u; width /= 2u) {
        workgroupBarrier();
        if place.thread < width { partials[place.thread] += partials[place.thread + width]; }
    }
    if place.thread == 0u { sums[group_of(place)] = partials[0]; }
}
