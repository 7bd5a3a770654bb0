// Serves the built site until it is stopped. Usage: node serve.js PORT

import { serve } from "./server.js";

const port = process.argv[2];
try {
  const { url } = await serve(Number(port));
  console.log(`The viewer is at ${url}, with example/, cases/ and shapes/ below it. Ctrl+C stops it.`);
} catch (error) {
  console.error(`cannot serve on port ${port}; choose another with --port. ${error}`);
  process.exitCode = 1;
}
