// Node's WebGPU refuses Debian's lavapipe, so it gets Chromium's SwiftShader.

import { existsSync } from "node:fs";

const SWIFTSHADER = "/usr/lib/chromium/vk_swiftshader_icd.json";

export function useSwiftShader() {
  if (existsSync(SWIFTSHADER)) process.env.VK_DRIVER_FILES ??= SWIFTSHADER;
}
