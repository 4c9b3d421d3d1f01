// WIDTH, the number of vec4s in a token, and EPSILON stand before this.
// Each invocation sums in one order, so neither slices nor micro-batches change the bits.

// The tokens that came before this micro-batch, and those in it.
struct Batch { past: u32, count: u32 }
// Sizes are in vec4s.
struct Op { inputs: u32, outputs: u32, ending: u32, first_row: u32 }

@group(0) @binding(0) var<uniform> batch: Batch;
@group(0) @binding(1) var<uniform> op: Op;
@group(0) @binding(2) var<storage, read> weights: array<vec4f>;
@group(0) @binding(3) var<storage, read> input: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> output: array<vec4f>;

const INTO_CACHE = 1u;
const GELU = 2u;
const HEAD = 16u;
const STRIP = 8u;

// An item is a token.
@compute @workgroup_size(64)
fn norm(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= batch.count { return; }
    let row = id.x * WIDTH;
    var sum = vec4f();
    for (var i = 0u; i < WIDTH; i++) { sum += input[row + i]; }
    let mean = dot(sum, vec4f(1.0)) / f32(4u * WIDTH);
    var squares = 0.0;
    for (var i = 0u; i < WIDTH; i++) { squares += dot(input[row + i] - mean, input[row + i] - mean); }
    let scale = inverseSqrt(squares / f32(4u * WIDTH) + EPSILON);
    for (var i = 0u; i < WIDTH; i++) { output[row + i] = (input[row + i] - mean) * scale * weights[i] + weights[WIDTH + i]; }
}

fn finish(token: u32, column: u32, sum: vec4f) {
    if token >= batch.count { return; }
    if op.ending == INTO_CACHE {
        output[(batch.past + token) * op.outputs + column] = sum;
    } else if op.ending == GELU {
        // Some drivers' tanh overflows.
        let inner = clamp(0.7978845608 * (sum + 0.044715 * sum * sum * sum), vec4f(-15.0), vec4f(15.0));
        output[token * op.outputs + column] = 0.5 * sum * (1.0 + tanh(inner));
    } else {
        output[token * op.outputs + column] += sum;
    }
}

// An item is four outputs of four tokens. The weights are in strips, and the bias follows them.
@compute @workgroup_size(64)
fn product(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= (batch.count + 3u) / 4u * op.outputs { return; }
    let column = id.x % op.outputs;
    let token = id.x / op.outputs * 4u;
    let bias = weights[4u * op.inputs * op.outputs + column];
    var sums = mat4x4f(bias, bias, bias, bias);
    let top = column / STRIP * 4u * op.inputs * STRIP + column % STRIP;
    for (var i = 0u; i < op.inputs; i++) {
        let w = top + 4u * i * STRIP;
        let x = token * op.inputs + i;
        sums += mat4x4f(weights[w], weights[w + STRIP], weights[w + 2u * STRIP], weights[w + 3u * STRIP])
            * mat4x4f(input[x], input[x + op.inputs], input[x + 2u * op.inputs], input[x + 3u * op.inputs]);
    }
    for (var row = 0u; row < 4u; row++) { finish(token + row, column, sums[row]); }
}

// An item is one head of one token. The cache has each token's queries, keys and values.
@compute @workgroup_size(64)
fn attend(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= batch.count * WIDTH / HEAD { return; }
    let token = id.x * HEAD / WIDTH;
    let head = id.x * HEAD % WIDTH;
    let query = (batch.past + token) * 3u * WIDTH + head;
    var mixed: array<vec4f, HEAD>;
    var highest = -1e30;
    var total = 0.0;
    for (var other = 0u; other <= batch.past + token; other++) {
        let key = (3u * other + 1u) * WIDTH + head;
        var score = 0.0;
        for (var i = 0u; i < HEAD; i++) { score += 0.125 * dot(input[query + i], input[key + i]); }
        let kept = exp(max(min(highest - score, 0.0), -80.0));
        highest = max(highest, score);
        let share = exp(max(score - highest, -80.0));
        total = total * kept + share;
        for (var i = 0u; i < HEAD; i++) { mixed[i] = mixed[i] * kept + share * input[key + WIDTH + i]; }
    }
    for (var i = 0u; i < HEAD; i++) { output[token * WIDTH + head + i] = mixed[i] / total; }
}

// An item is the logits of four words, for the micro-batch's last token.
@compute @workgroup_size(64)
fn project(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= op.outputs { return; }
    let row = 4u * id.x * WIDTH;
    var sums = vec4f();
    for (var i = 0u; i < WIDTH; i++) {
        let w = row + i;
        sums += input[(batch.count - 1u) * WIDTH + i]
            * mat4x4f(weights[w], weights[w + WIDTH], weights[w + 2u * WIDTH], weights[w + 3u * WIDTH]);
    }
    output[op.first_row + id.x] = sums;
}
