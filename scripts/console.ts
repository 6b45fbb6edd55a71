import { readFileSync } from 'node:fs';
import { basename, extname } from 'node:path';
import { build, type Plugin } from 'esbuild';

/** The console's files, by name. */
export async function buildConsole(): Promise<Record<string, string>> {
  const { outputFiles } = await build({
    entryPoints: ['console/main.tsx', 'console/styles/main.css', 'console/icon.svg'],
    entryNames: 'console-[hash]',
    // What only one page needs, such as the policy's editor, is fetched when that page opens.
    splitting: true,
    chunkNames: 'part-[hash]',
    loader: { '.svg': 'copy' },
    outdir: 'assets',
    write: false,
    bundle: true,
    minify: true,
    format: 'esm',
    target: ['chrome120', 'firefox120', 'safari17'],
    logLevel: 'warning',
  });
  const names = outputFiles.map(({ path }) => basename(path)).filter((name) => name.startsWith('console-'));
  const page = readFileSync('console/index.html', 'utf8').replace(
    /console(\.\w+)(?=")/g,
    (_, extension) => names.find((name) => extname(name) === extension) ?? '',
  );
  return { 'index.html': page, ...Object.fromEntries(outputFiles.map(({ path, text }) => [basename(path), text])) };
}

/** Puts them in a chunk of a back end's bundle, so that no host has to find them on disk. */
export const embeddedConsole: Plugin = {
  name: 'embedded-console',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^virtual:console$/ }, () => ({ path: 'console', namespace: 'console' }));
    onLoad({ filter: /./, namespace: 'console' }, async () => ({
      contents: `export default ${JSON.stringify(await buildConsole())}`,
    }));
  },
};
