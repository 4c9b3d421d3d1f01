// Finds out whether this browser can run the example.

/** Names the adapter, or throws an error that says what to do. */
export async function describeAdapter() {
  if (!navigator.gpu) {
    throw new Error("This browser has no WebGPU. Use one that has, such as a current Chrome, " +
      "and open the page on localhost or over HTTPS.");
  }
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) {
    throw new Error("WebGPU found no adapter. Turn hardware acceleration on, or start Chromium " +
      "with --enable-unsafe-webgpu for a software adapter.");
  }
  const { vendor, architecture, isFallbackAdapter } = adapter.info;
  const name = `${vendor} ${architecture}`.trim() || "unnamed";
  return `${name} (${isFallbackAdapter ? "software adapter" : "GPU"})`;
}
