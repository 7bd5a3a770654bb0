// Prints the five shapes' table as Markdown. Usage: node bench.js [SHAPE...] [steps=N]

import { measureShapes, startBrowser } from "./browser.js";

const browser = await startBrowser();
try {
  const query = process.argv.slice(2).map((word) => (word.includes("=") ? word : `shape=${word}`)).join("&");
  const { passed, words, rows } = await measureShapes(await browser.open(`shapes/?${query}`));
  const [heading, ...body] = rows;
  for (const row of [heading, heading.map(() => "---"), ...body]) console.log(`| ${row.join(" | ")} |`);
  console.log(`\nMilliseconds a run. ${words}`);
  process.exitCode = passed ? 0 : 1;
} finally {
  await browser.close();
}
