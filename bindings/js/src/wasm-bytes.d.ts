/** The compiler as WebAssembly, with gzip and in base 64. `tools/build.js` writes it. */
declare const packed: string;
export default packed;
