import { resolve } from 'node:path';
import * as z from 'zod';
import { editSchema } from '../../shared/engine/edits/edit';
import { makeEdits } from '../../shared/sources/fix/make-edits';
import { withCheckoutFor } from '../../shared/sources/fix/open';
import { isFolder } from '../../shared/sources/repository';
import { sourceOptionsOf } from '../scan/scan-paths';
import type { ScanSettings } from '../scan/settings';
import { type FixReport, finish } from './report';

export type WriteOptions = Pick<
  ScanSettings,
  'namespace' | 'release' | 'values' | 'set' | 'download' | 'kinds' | 'root' | 'env'
> & {
  dryRun?: boolean;
  everywhere?: boolean;
};

/** Makes an incident's edits in a folder: all of them, or else none. They come from a back end, so they are checked first. */
export async function writeEdits(given: unknown, folder: string, options: WriteOptions): Promise<FixReport> {
  const { data: edits } = z.array(editSchema).safeParse(given);
  if (!edits) throw new Error('This version of fleetmend does not know that kind of fix. Upgrade it.');
  if (!isFolder(resolve(options.root ?? '.', folder))) throw new Error(`${folder} is not a folder.`);
  const settings = { ...(await sourceOptionsOf(options)), everywhere: options.everywhere };
  return withCheckoutFor(edits, [folder], settings, async (checkout) =>
    finish(checkout, await makeEdits(edits, checkout), options.dryRun),
  );
}
