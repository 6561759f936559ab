// Eight independent chains of fused multiply-adds on `V`, with 32 steps of each in a round. WGSL cannot ask for a loop to
// be unrolled, so the steps are written out. `seeds` holds the factor, the term, and then 64 sets of starting values.
const_assert CHAINS == 8 && STEPS == 32;

@group(0) @binding(0) var<storage, read> seeds: array<V>;
@group(0) @binding(1) var<storage, read_write> output: array<V>;
@group(0) @binding(2) var<uniform> rounds: u32;

alias Four = vec4<V>;

fn four_steps(x: Four, f: Four, t: Four) -> Four { return fma(fma(fma(fma(x, f, t), f, t), f, t), f, t); }

fn sixteen_steps(x: Four, f: Four, t: Four) -> Four {
    return four_steps(four_steps(four_steps(four_steps(x, f, t), f, t), f, t), f, t);
}

fn four_seeds(at: u32) -> Four { return Four(seeds[at], seeds[at + 1u], seeds[at + 2u], seeds[at + 3u]); }

@compute @workgroup_size(256)
fn chains(place: Place) {
    let factor = Four(seeds[0]);
    let term = Four(seeds[1]);
    let first = 2u + item_of(place) % 64u * 8u;
    var low = four_seeds(first);
    var high = four_seeds(first + 4u);
    for (var done = 0u; done < rounds; done++) {
        low = sixteen_steps(sixteen_steps(low, factor, term), factor, term);
        high = sixteen_steps(sixteen_steps(high, factor, term), factor, term);
    }
    output[item_of(place)] = low.x + low.y + low.z + low.w + high.x + high.y + high.z + high.w;
}
