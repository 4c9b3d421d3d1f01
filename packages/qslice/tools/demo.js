// Builds the package and serves the demo. The argument is a model's name or folder, and PORT chooses the port.

import "./build.js";
import { serve } from "../../../examples/web/tools/serve.js";
import { findModel, MINILM } from "./models.js";

try {
  // Its dependencies are there only once the build has run.
  const { site } = await import("./site.js");
  const { url } = await serve(Number(process.env.PORT ?? 8080), site({ "/model/": await findModel(process.argv[2] ?? MINILM) }));
  console.log(`Open ${url}demo/index.html or ${url}demo/three.html in a browser with WebGPU. Ctrl-C stops the server.`);
} catch (error) {
  console.error(`Can't start the demo: ${error.message}${error.code === "EADDRINUSE" ? ". Set PORT to a free port." : ""}`);
  process.exit(1);
}
