import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { scanGroups } from '../../cli/scan/groups';
import { scan } from '../../shared/engine/scan/scan';
import { readSources } from '../../shared/sources/read-sources';
import { scratchFolder } from './processes';
import { tool } from './tools';

/** With the lab's kubectl and Helm, and no other program. */
export const toolsEnv = () => ({
  PATH: ['kubectl', 'helm'].map((program) => dirname(tool(program))).join(':'),
  HOME: scratchFolder(),
});

/** Writes files, given by their paths, into a new folder. */
export function repositoryOf(files) {
  const root = scratchFolder();
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  return root;
}

export async function scanRepository(root, { paths = ['.'], ...options } = {}) {
  const sources = await readSources(paths, { root, env: toolsEnv(), ...options });
  const result = await scanGroups(sources, ({ manifests }) => scan({ manifests, now: Date.now() }));
  return { ...sources, ...result, names: sources.groups.map(({ name }) => name) };
}
