// Builds the example and serves it. PORT chooses the port.

import "./build.js";
import { serve } from "./serve.js";

const { url } = await serve(Number(process.env.PORT ?? 8080)).catch((error) => {
  console.error(`Can't serve the page: ${error.message}. Set PORT to a free port.`);
  process.exit(1);
});
console.log(`Open ${url} in a browser with WebGPU. Ctrl-C stops the server.`);
