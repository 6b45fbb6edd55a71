import { cautionOn } from '../../shared/engine/edits/notes';
import { Checkout } from '../../shared/sources/fix/checkout';
import { type EditResult, makeEdits } from '../../shared/sources/fix/make-edits';
import { canonical } from '../../shared/util/text';
import { type ScanOutcome, scanPaths, sourceOptionsOf } from '../scan/scan-paths';
import type { ScanSettings } from '../scan/settings';
import { type FixReport, finish } from './report';

/** One fix may bring the next fault to light, as a Secret's right name does a wrong key. */
const MAX_ROUNDS = 10;

/** Does what "fleetmend scan --fix" does. The outcome is of what is on disk afterwards. */
export async function scanAndFix(
  paths: string[],
  settings: ScanSettings & { dryRun?: boolean; everywhere?: boolean },
): Promise<ScanOutcome & { fix: FixReport }> {
  if (paths.length === 0 || paths.includes('-'))
    throw new Error('--fix edits files. Name a repository, a chart or some manifests.');
  if (settings.render === false) throw new Error('--fix proves each edit by rendering it, so leave out --no-render.');
  const checkout = new Checkout(paths, { ...(await sourceOptionsOf(settings)), everywhere: settings.everywhere });
  const scan = (): Promise<ScanOutcome> =>
    scanPaths(paths, { ...settings, drafts: checkout.drafts, renderUnit: checkout.renderer.render });
  const first = await scan();
  const results = new Map<string, EditResult[]>();
  let last = first;
  if (first.report.problems.some(({ fix }) => fix?.edits)) await checkout.read();
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const earlier = checkout.drafts;
    for (const { fix, editedIn } of last.report.problems) {
      const key = canonical([fix?.edits, editedIn]);
      if (!fix?.edits || results.has(key)) continue;
      settings.onProgress?.(`Proving an edit, with ${results.size} done so far`);
      const made = await makeEdits(fix.edits, checkout, editedIn);
      results.set(
        key,
        made.map((each) => ({ ...each, note: cautionOn(each.edit) })),
      );
    }
    if (checkout.drafts === earlier) break;
    last = await scan();
  }
  // An edit of a shared file also corrects the faults that were next in the list.
  const told = [...results.values()].flat().filter(({ state }) => state !== 'present');
  return { ...(settings.dryRun ? first : last), fix: finish(checkout, told, settings.dryRun) };
}
