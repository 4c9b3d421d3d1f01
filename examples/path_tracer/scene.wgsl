// A ring of spheres under an empty sky. A pixel of the sky takes one ray, and one of the glass takes a dozen.

struct Picture { width: u32, height: u32, samples: u32 }
@group(0) @binding(0) var<uniform> picture: Picture;
@group(0) @binding(1) var<storage, read_write> pixels: array<u32>;

const MATTE = 0u;
const METAL = 1u;
const GLASS = 2u;
const SPHERES = 14u;
const SUN = vec3f(-0.55, 0.7, 0.45);

struct Sphere { centre: vec3f, radius: f32, colour: vec3f, material: u32 }

var<private> seed: u32;

fn random() -> f32 {
    seed = seed * 747796405u + 2891336453u;
    let word = (seed ^ (seed >> 15u)) * 2246822519u;
    return f32(word >> 8u) / 16777216.0;
}

fn random_direction() -> vec3f {
    let height = 2.0 * random() - 1.0;
    let angle = 6.2831853 * random();
    return vec3f(sqrt(1.0 - height * height) * vec2f(cos(angle), sin(angle)), height);
}

fn sphere(index: u32) -> Sphere {
    if index == 0u { return Sphere(vec3f(0.0, -40.0, 0.0), 40.0, vec3f(0.55), MATTE); }
    if index == 1u { return Sphere(vec3f(0.0, 1.0, 0.0), 1.0, vec3f(0.97), GLASS); }
    let angle = 6.2831853 * f32(index) / f32(SPHERES - 2u) + 0.26;
    let colour = 0.55 + 0.4 * cos(angle + vec3f(0.0, 2.1, 4.2));
    return Sphere(vec3f(2.2 * cos(angle), 0.34, 2.2 * sin(angle)), 0.4, colour, index % 2u);
}

fn sky(direction: vec3f) -> vec3f {
    let glow = pow(max(dot(direction, SUN), 0.0), 12.0);
    return mix(vec3f(0.8, 0.85, 0.9), vec3f(0.15, 0.35, 0.8), sqrt(saturate(direction.y))) + 2.5 * glow * vec3f(1.0, 0.85, 0.6);
}

fn bounce(direction: vec3f, normal: vec3f, material: u32) -> vec3f {
    if material == MATTE { return normalize(normal + 0.999 * random_direction()); }
    let is_inside = dot(direction, normal) > 0.0;
    let facing = select(normal, -normal, is_inside);
    let refracted = refract(direction, facing, select(1.0 / 1.5, 1.5, is_inside));
    let reflectance = 0.04 + 0.96 * pow(saturate(1.0 + dot(direction, facing)), 5.0);
    let passes = material == GLASS && any(refracted != vec3f()) && random() > reflectance;
    return normalize(select(reflect(direction, facing), refracted, passes));
}

// The light that arrives along a ray, and in `w` whether that met anything.
fn trace(start: vec3f, heading: vec3f) -> vec4f {
    var origin = start;
    var direction = heading;
    var tint = vec3f(1.0);
    for (var depth = 0u; depth < 12u; depth++) {
        var nearest = 1e9;
        var hit = SPHERES;
        for (var index = 0u; index < SPHERES; index++) {
            let ball = sphere(index);
            let offset = ball.centre - origin;
            let middle = dot(offset, direction);
            let squared = middle * middle - dot(offset, offset) + ball.radius * ball.radius;
            let half = sqrt(max(squared, 0.0));
            let reach = select(middle + half, middle - half, middle - half > 0.002);
            if squared > 0.0 && reach > 0.002 && reach < nearest {
                nearest = reach;
                hit = index;
            }
        }
        if hit == SPHERES { return vec4f(tint * sky(direction), f32(min(depth, 1u))); }
        let ball = sphere(hit);
        origin += nearest * direction;
        direction = bounce(direction, normalize(origin - ball.centre), ball.material);
        tint *= ball.colour;
    }
    return vec4f(0.0, 0.0, 0.0, 1.0);
}

@compute @workgroup_size(4, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= picture.width || id.y >= picture.height { return; }
    let index = id.y * picture.width + id.x;
    seed = index * 2654435761u;
    let size = vec2f(f32(picture.width), f32(picture.height));
    var sum = vec4f();
    var taken = 0u;
    // The bare sky has no noise to average out.
    while taken < picture.samples && (taken < 4u || sum.w > 0.0) {
        let place = (vec2f(id.xy) + vec2f(random(), random()) - 0.5 * size) / size.y;
        sum += trace(vec3f(0.0, 1.7, 7.0), normalize(vec3f(place.x, -place.y - 0.06, -1.35)));
        taken++;
    }
    pixels[index] = pack4x8unorm(vec4f(sqrt(sum.rgb / f32(taken)), 1.0));
}
