import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { embeddedConsole } from './console';

/** The library's kubeconfig code imports its whole generated client. Importing that does nothing, so what is unused can be left out. */
const withoutGeneratedClient: Plugin = {
  name: 'without-generated-client',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\./ }, ({ path, resolveDir }) => {
      const file = join(resolveDir, path);
      return file.includes('/@kubernetes/client-node/dist/gen/') ? { path: file, sideEffects: false } : undefined;
    }),
};

/** ES modules with lazy chunks, so that a process loads only the code that it runs. */
export async function bundle(
  entryPoints: Record<string, string>,
  outdir: string,
  options: BuildOptions = {},
): Promise<void> {
  rmSync(outdir, { recursive: true, force: true });
  await build({
    entryPoints,
    outdir,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    mainFields: ['module', 'main'],
    alias: { 'node-fetch': './scripts/node-fetch.ts' },
    minifyWhitespace: true,
    minifySyntax: true,
    chunkNames: 'chunks/[name]-[hash]',
    // Bundled CommonJS dependencies still call require for Node's own modules.
    banner: {
      js: "import{createRequire as __requireFrom}from'node:module';const require=__requireFrom(import.meta.url);",
    },
    plugins: [embeddedConsole, withoutGeneratedClient],
    logLevel: 'warning',
    ...options,
  });
}
