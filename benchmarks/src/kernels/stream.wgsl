// STREAM's kernels, 16 bytes an invocation. `REAL` is f32 or f64, and `RESULT` an expression in x and y.
alias Pack = PACK<REAL>;

@group(0) @binding(0) var<storage, read_write> filled_a: array<REAL>;
@group(0) @binding(1) var<storage, read_write> filled_b: array<REAL>;

// Small whole numbers, so that every result is exact. The periods are prime.
@compute @workgroup_size(256)
fn fill(place: Place) {
    let item = item_of(place);
    filled_a[item] = REAL(item % 1021u + 1u);
    filled_b[item] = REAL(item % 509u + 1u);
}

@group(0) @binding(0) var<storage, read> a: array<Pack>;
@group(0) @binding(1) var<storage, read> b: array<Pack>;
@group(0) @binding(2) var<storage, read_write> output: array<Pack>;

@compute @workgroup_size(256)
fn stream(place: Place) {
    let item = item_of(place);
    let x = a[item];
    var y = x;
    if ARRAYS_READ == 2 { y = b[item]; }
    output[item] = RESULT;
}
