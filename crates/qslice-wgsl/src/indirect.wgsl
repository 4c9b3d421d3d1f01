struct State { first: u32, end: u32, scatters: u32, limit: u32, round: u32, stride: u32, grid: array<atomic<u32>, 3> }
struct Slice { first: vec3u, width: u32, grid: vec3u, rest: u32, step: u32, stride: u32, runs: u32, left: u32, launch: vec3u }
@group(0) @binding(0) var<storage, read_write> state: State;
@group(0) @binding(1) var<storage, read_write> slice: Slice;

@compute @workgroup_size(1) fn measure(@builtin(workgroup_id) id: vec3u) {
  if (id.y | id.z) == 0 { atomicMax(&state.grid[0], id.x + 1); }
  if (id.x | id.z) == 0 { atomicMax(&state.grid[1], id.y + 1); }
  if (id.x | id.y) == 0 { atomicMax(&state.grid[2], id.z + 1); }
}

fn best_stride(grid: vec3u, runs: u32, len: u32) -> u32 {
  var best = 1u;
  var least = 0xffffffffu;
  var tried = 0;
  for (var stride = runs * 618 / 1000; stride < runs && tried < 16; stride++) {
    var gcd = vec2(stride, runs);
    while gcd.y > 0 { gcd = vec2(gcd.y, gcd.x % gcd.y); }
    if gcd.x != 1 { continue; }
    var crowding = 0u;
    for (var step = 1u; step < min(48u, runs); step++) {
      let place = step * stride % runs * len;
      let id = vec3(place, place / grid.x, place / grid.x / grid.y) % grid;
      let far = min(id, grid - id) + 1;
      crowding += 0x10000000 / step / (far.x * far.y * far.z);
    }
    if crowding < least { least = crowding; best = stride; }
    tried++;
  }
  return best;
}

@compute @workgroup_size(1) fn plan() {
  let grid = vec3(atomicLoad(&state.grid[0]), atomicLoad(&state.grid[1]), atomicLoad(&state.grid[2]));
  let count = grid.x * grid.y * grid.z;
  let is_last = state.round > 0;
  state.round = 1;
  let is_huge = f32(grid.x) * f32(grid.y) * f32(grid.z) > 5e8;
  var len = 1 + u32(count >= 2048);
  while !is_huge && count > len * min(16384u, state.limit) { len *= 2; }
  let runs = count / len;
  if is_huge || len > state.limit {
    slice = Slice(vec3u(), grid.x, grid, 0, 0, 1, 0xffffffff, 0xffffffff, select(vec3u(), grid, is_last));
  } else if is_last {
    slice = Slice(vec3(runs * len, 0, 0), len, grid, 0, 0, 1, 1, 0xffffffff, vec3(count % len, 1, 1));
  } else {
    if state.stride == 0 {
      state.stride = 1;
      if state.scatters != 0 { state.stride = best_stride(grid, runs, len); }
    }
    let ends = vec2(state.first, state.end) * runs / 4096;
    slice = Slice(vec3u(), len, grid, 0, ends.x, state.stride, runs, 0xffffffff, vec3(len, ends.y - ends.x, 1));
  }
}
