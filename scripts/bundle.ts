import { rmSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { resolve } from 'node:path';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { embeddedConsole } from './console';

/** Importing one of Node's modules runs all its lazy getters, and so node:http loads a second HTTP stack. */
const requiredBuiltins: Plugin = {
  name: 'required-builtins',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^[\w:/]+$/ }, ({ path, kind }) =>
      kind === 'import-statement' && isBuiltin(path) ? { path, namespace: 'builtin' } : undefined,
    );
    onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({ contents: `module.exports = require('${path}');` }));
  },
};

/**
 * KubeConfig imports every generated API class, and node-fetch, for two methods that are never called here.
 * Middy imports Node's streams for streamed responses, which no function makes.
 */
const unusedImports: Plugin = {
  name: 'unused-imports',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^node:stream/ }, ({ path, importer }) =>
      /@middy.core.index\.js$/.test(importer) ? { path, namespace: 'unused' } : undefined,
    );
    onResolve({ filter: /^(\.\/gen\/index\.js|node-fetch)$/ }, ({ path, importer }) =>
      /client-node.dist.config\.js$/.test(importer) ? { path, namespace: 'unused' } : undefined,
    );
    onLoad({ filter: /./, namespace: 'unused' }, () => ({
      contents: 'export let createConfiguration, ServerConfiguration, Headers, Readable, ReadableStream, pipeline;',
    }));
  },
};

/**
 * The same library as ES modules, so that a function which writes YAML does not load the parser at its start. What reads
 * Helm's releases or a repository's files is loaded on first use, and keeps the other build: a shared one would put the parser in the first chunk.
 */
const yamlWriterAlone: Plugin = {
  name: 'yaml-writer-alone',
  setup({ onResolve }) {
    const path = resolve('node_modules/yaml/browser/index.js');
    onResolve({ filter: /^yaml$/ }, ({ importer }) =>
      /(helm-contents|pull-requests.\w+)\.ts$/.test(importer) ? undefined : { path, sideEffects: false },
    );
  },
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
    minifyWhitespace: true,
    minifySyntax: true,
    chunkNames: 'chunks/[name]-[hash]',
    // Bundled CommonJS dependencies still call require for Node's own modules.
    banner: {
      js: "import{createRequire as __requireFrom}from'node:module';const require=__requireFrom(import.meta.url);",
    },
    plugins: [unusedImports, requiredBuiltins, yamlWriterAlone, embeddedConsole],
    logLevel: 'warning',
    ...options,
  });
}
