import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { writeEdits } from '../../cli/fix/incident-write';
import { scanAndFix } from '../../cli/fix/scan-fix';
import { repositoryOf, toolsEnv } from './repository';

/** Every file in a folder. Latin-1 keeps each byte as it is. */
export const filesIn = (root) =>
  Object.fromEntries(
    readdirSync(root, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name))
      .map((file) => [relative(root, file), readFileSync(file, 'latin1')]),
  );

export const asBytes = (files) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [path, Buffer.from(text).toString('latin1')]));

/** Runs "scan --fix" on some files, and gives them as they are afterwards. */
export async function scanFixed(files, { paths = ['.'], root = repositoryOf(files), ...options } = {}) {
  const outcome = await scanAndFix(paths, { root, env: toolsEnv(), ...options });
  return { ...outcome, root, files: filesIn(root) };
}

/** The same for "incident fix --write". */
export async function editedBy(edits, files, { folder = '.', root = repositoryOf(files), ...options } = {}) {
  const report = await writeEdits(edits, folder, { root, env: toolsEnv(), ...options });
  return { ...report, root, result: report.edits[0], files: filesIn(root) };
}
