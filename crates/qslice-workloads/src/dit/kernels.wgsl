// The kernels that `op.rs` describes. `gpu.rs` prepends the constants that aren't declared here.
//
// No invocation reads what another writes, so there are no barriers and no races.

// A row-major matrix in the arena. `at` and `width` are in vec4s.
struct View {
    at: u32,
    rows: u32,
    width: u32,
    padding: u32,
}

struct Op {
    out: View,
    a: View,
    b: View,
    dispatch: u32,
    invocations: u32,
    gain: f32,
    weights: u32,
    gated: u32,
    published: u32,
    values: u32,
    queries: u32,
    first_task: u32,
    keys: u32,
    step: u32,
    sliding: u32,
}

@group(0) @binding(0) var<uniform> op: Op;
// Integers, because the chain lives here too, and a float's bits need not survive a load.
@group(0) @binding(1) var<storage, read_write> arena: array<vec4u>;
@group(0) @binding(2) var<storage, read> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> latent: array<vec4f>;

fn hash(word: vec4u) -> vec4u {
    var mixed = (word ^ (word >> vec4(16u))) * 0x85ebca6bu;
    mixed = (mixed ^ (mixed >> vec4(13u))) * 0xc2b2ae35u;
    return mixed ^ (mixed >> vec4(16u));
}

fn noise(seed: u32, index: u32) -> vec4f {
    let bits = hash(seed + 4u * index + vec4(0u, 1u, 2u, 3u)) >> vec4(8u);
    return vec4f(bits) * (1.0 / 8388608.0) - 1.0;
}

// Records this dispatch in the chain, and returns its seed.
fn advance(invocation: u32) -> u32 {
    let seed = hash(vec4(arena[op.dispatch & 1u].x + op.dispatch + 1u)).x;
    if invocation == 0u {
        let next = (op.dispatch + 1u) & 1u;
        arena[next].x = hash(vec4(arena[next].x ^ seed)).x;
    }
    return seed;
}

fn load(at: u32) -> vec4f {
    return bitcast<vec4f>(arena[at]);
}

fn store(at: u32, value: vec4f, seed: u32) {
    arena[at] = bitcast<vec4u>(value + NUDGE * noise(seed, 0u).x);
}

// What `view`, repeated or cropped to the output's shape, has at an index of the output.
fn fitted(view: View, index: u32) -> vec4f {
    let row = index / op.out.width;
    let column = index - row * op.out.width;
    return load(view.at + (row % view.rows) * view.width + column % view.width);
}

fn silu_of(x: vec4f) -> vec4f {
    return x / (1.0 + exp(-x));
}

// An invocation keeps a 4 × 4 tile in registers. Neighbours read neighbouring weights.
@compute @workgroup_size(LANES)
fn product(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= op.invocations { return; }
    let seed = advance(id.x);
    let inner = op.a.width;
    let width = op.out.width;
    let row = id.x / width * 4u;
    let column = id.x % width;
    var a = op.a.at + row * inner;
    var w = op.weights + column;
    var tile = mat4x4f();
    for (var k = 0u; k < inner; k++) {
        let left = mat4x4f(load(a), load(a + inner), load(a + 2u * inner), load(a + 3u * inner));
        let right = mat4x4f(
            weights[w], weights[w + width], weights[w + 2u * width], weights[w + 3u * width],
        );
        // WGSL's matrices are column-major, so this is left · right.
        tile += right * left;
        a += 1u;
        w += 4u * width;
    }
    tile *= inverseSqrt(f32(4u * inner));
    let at = op.out.at + row * width + column;
    finish_row(at, tile[0], seed);
    finish_row(at + width, tile[1], seed);
    finish_row(at + 2u * width, tile[2], seed);
    finish_row(at + 3u * width, tile[3], seed);
}

fn finish_row(at: u32, sum: vec4f, seed: u32) {
    var value = sum;
    if op.gated != 0u {
        value *= silu_of(load(at));
    }
    store(at, value, seed);
}

// A head is a matrix and not an array, because indexing an array in a loop would push it out of
// registers. It has `HEAD` columns in use: one or all four.
fn load_head(at: u32) -> mat4x4f {
    if HEAD == 1u {
        return mat4x4f(load(at), vec4f(), vec4f(), vec4f());
    }
    return mat4x4f(load(at), load(at + 1u), load(at + 2u), load(at + 3u));
}

fn store_head(at: u32, head: mat4x4f, seed: u32) {
    store(at, head[0], seed);
    if HEAD != 1u {
        store(at + 1u, head[1], seed);
        store(at + 2u, head[2], seed);
        store(at + 3u, head[3], seed);
    }
}

// An invocation takes one head of one query, with a running softmax that stores no scores.
@compute @workgroup_size(LANES)
fn attention(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= op.invocations { return; }
    let seed = advance(id.x);
    let task = op.first_task + id.x;
    let head = task / op.queries;
    let query_row = task % op.queries;
    let place = query_row * op.a.width + head * HEAD;
    let q = load_head(op.a.at + place) * inverseSqrt(f32(4u * HEAD));
    let first = op.sliding * ((query_row + op.queries - op.keys / 2u) % op.queries);
    var sum = mat4x4f();
    var total = 0.0;
    // Queries and keys are normalised, so every score is far above this.
    var peak = -64.0;
    // Not a count up to `op.keys`: lavapipe would respecialise the shader for that uniform's value,
    // which takes it over 1 ms at every dispatch.
    for (var key = first; key < first + op.keys * op.step; key += op.step) {
        let row = select(key, key - op.queries, key >= op.queries);
        let offset = row * op.b.width + head / 2u * HEAD;
        let k = load_head(op.b.at + offset);
        let score = dot(q[0], k[0]) + dot(q[1], k[1]) + dot(q[2], k[2]) + dot(q[3], k[3]);
        let higher = max(peak, score);
        let fade = exp(peak - higher);
        let weight = exp(score - higher);
        sum = sum * fade + load_head(op.values + offset) * weight;
        total = total * fade + weight;
        peak = higher;
    }
    store_head(op.out.at + place, sum * (1.0 / total), seed);
}

@compute @workgroup_size(LANES)
fn norm(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= op.invocations { return; }
    let seed = advance(id.x);
    let width = op.a.width;
    let row = id.x * width;
    var squares = 0.0;
    for (var i = 0u; i < width; i++) {
        let x = load(op.a.at + row + i);
        squares += dot(x, x);
    }
    let scale = inverseSqrt(squares / f32(4u * width) + EPSILON);
    for (var i = 0u; i < width; i++) {
        let gain = 1.0 + SPREAD * weights[op.weights + i];
        store(op.out.at + row + i, load(op.a.at + row + i) * scale * gain, seed);
    }
}

@compute @workgroup_size(LANES)
fn add(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= op.invocations { return; }
    store(op.out.at + id.x, fitted(op.a, id.x) + op.gain * fitted(op.b, id.x), advance(id.x));
}

@compute @workgroup_size(LANES)
fn modulate(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= op.invocations { return; }
    let gain = 1.0 + SPREAD * fitted(op.b, id.x);
    store(op.out.at + id.x, fitted(op.a, id.x) * gain, advance(id.x));
}

@compute @workgroup_size(LANES)
fn silu(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= op.invocations { return; }
    store(op.out.at + id.x, silu_of(fitted(op.a, id.x)), advance(id.x));
}

@compute @workgroup_size(LANES)
fn rotate(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= op.invocations { return; }
    let x = fitted(op.a, id.x);
    let turn = fitted(op.b, id.x);
    let turned = x * turn.xxzz + vec4(-x.y, x.x, -x.w, x.z) * turn.yyww;
    store(op.out.at + id.x, turned, advance(id.x));
}

@compute @workgroup_size(LANES)
fn renoise(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= op.invocations { return; }
    let seed = advance(id.x);
    store(op.out.at + id.x, fitted(op.a, id.x) + op.gain * noise(seed, id.x), seed);
}

@compute @workgroup_size(LANES)
fn publish(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= op.invocations { return; }
    let seed = advance(id.x);
    let value = load(op.a.at + id.x);
    for (var at = id.x; at < op.published; at += op.invocations) {
        latent[at] = value + DITHER * noise(seed, at);
    }
}
