// A static server for the built site, on localhost only.

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";

/** Where `scripts/web` builds the site. */
export const SITE = fileURLToPath(new URL("../../target/site", import.meta.url));

/** @type {Record<string, string>} */
const TYPES = {
  ".css": "text/css",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript",
  ".json": "application/json",
  ".svg": "image/svg+xml",
  ".wasm": "application/wasm",
};

/**
 * @param {string} root
 * @param {string} path of a request, below the site's root
 * @param {import("node:http").ServerResponse} response
 */
async function answer(root, path, response) {
  const file = join(root, decodeURIComponent(path.endsWith("/") ? `${path}index.html` : path));
  if (!file.startsWith(root + sep)) throw new Error("outside the site");
  const contents = await readFile(file);
  const type = TYPES[extname(file)] ?? "application/octet-stream";
  response.writeHead(200, { "Content-Type": type, "Cache-Control": "no-cache" }).end(contents);
}

/**
 * @param {number} port 0 for any that is free
 * @param {string} [prefix] the path that the site is under, such as `/docs`
 * @param {string} [root] the folder to serve, in place of the site
 * @returns {Promise<{ url: string, close: () => void }>}
 */
export async function serve(port, prefix = "", root = SITE) {
  const server = createServer(async (request, response) => {
    const [path] = (request.url ?? "/").split("?");
    try {
      if (!path.startsWith(`${prefix}/`)) throw new Error("outside the prefix");
      await answer(root, path.slice(prefix.length), response);
    } catch (error) {
      const isFolder = /** @type {NodeJS.ErrnoException} */ (error).code === "EISDIR";
      if (isFolder) response.writeHead(301, { Location: `./${path.split("/").pop()}/` }).end();
      else response.writeHead(404, { "Content-Type": "text/plain" }).end("Not found\n");
    }
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const address = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://localhost:${address.port}${prefix}/`, close: () => server.close().closeAllConnections() };
}
