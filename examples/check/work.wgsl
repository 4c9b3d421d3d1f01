struct Settings { side: u32, load: u32, is_uneven: u32 }

@group(0) @binding(0) var<uniform> settings: Settings;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;

// The uneven kind is a fractal, whose inside takes hundreds of times as long as its corners.
fn value(at: vec2u) -> u32 {
    if settings.is_uneven == 0u {
        var word = at.x * 7919u + at.y;
        for (var turn = 0u; turn < settings.load; turn++) { word = word * 1664525u + (word >> 9u); }
        return word;
    }
    let c = vec2f(at) * (3.0 / f32(settings.side)) - vec2f(2.1, 1.5);
    var z = vec2f();
    var turns = 0u;
    while turns < 4u * settings.load && dot(z, z) < 4.0 {
        z = vec2f(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
        turns++;
    }
    return turns + 1u;
}

// A workgroup that is lost or repeated changes its words.
@compute @workgroup_size(8, 8)
fn compute(@builtin(global_invocation_id) id: vec3u) {
    let index = id.y * settings.side + id.x;
    words[index] = words[index] * 3u + value(id.xy);
}

@vertex
fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(f32(index & 1u) * 4.0 - 1.0, f32(index >> 1u) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment
fn shade(@builtin(position) at: vec4f) -> @location(0) vec4f {
    return unpack4x8unorm(value(vec2u(at.xy)) * 2654435761u);
}
