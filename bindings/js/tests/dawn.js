// Dawn under Node. With no driver named, it gets the software one that comes with Chromium.

import { existsSync } from "node:fs";

const SWIFTSHADER = "/usr/lib/chromium/vk_swiftshader_icd.json";
if (!process.env.VK_DRIVER_FILES && existsSync(SWIFTSHADER)) process.env.VK_ICD_FILENAMES ??= SWIFTSHADER;

const { create } = await import("webgpu");

/** Dawn stops working once this is collected. */
export const gpu = create([]);
