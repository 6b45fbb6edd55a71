import type { Command } from 'commander';
import { type ClientOptions, clientOf, remote } from '../client';
import { Failure } from '../failure';
import type { WriteOptions } from '../fix/incident-write';
import { lookUp } from '../look-up';
import { printJson, show, tell, warn } from '../output';
import { yamlLines } from '../yaml-lines';
import { repeated } from './options';
import { namespace } from './scan';

type FixOptions = ClientOptions & WriteOptions & { write?: string };

async function writeFix(edits: unknown, folder: string, options: FixOptions): Promise<void> {
  const [{ writeEdits }, { printFixReport }] = await Promise.all([
    import('../fix/incident-write'),
    import('../fix/report'),
  ]);
  const report = await writeEdits(edits, folder, options);
  if (options.json) printJson(report);
  else printFixReport(report);
  if (report.edits.some(({ state }) => state === 'left')) process.exitCode = 1;
}

/** Without --write only the YAML goes to standard output, so that it can be piped to kubectl. */
async function runFix(id: string, options: FixOptions): Promise<void> {
  const { write, dryRun, everywhere, values, set, release, download } = options;
  if (write === undefined && (dryRun || everywhere || values || set || release || download || options.namespace))
    throw new Failure('usage', 'Those options are for editing a checkout. Name it with --write.');
  const items = await lookUp(clientOf(options), id);
  const [fix, ...others] = items.flatMap((each) => each.fix ?? []);
  if (!fix) throw new Error(`${id} has no lasting fix in YAML. "fleetmend incident show ${id}" says what to do.`);
  if (write !== undefined && !fix.edits)
    throw new Error(`The fix for ${id} is not an edit that fleetmend can make. ${fix.note}`);
  if (others.some(({ yaml, diff }) => (write === undefined ? yaml !== fix.yaml : diff !== fix.diff)))
    throw new Error(
      `The clusters need different fixes. Name one incident; "fleetmend incident show ${id}" lists them.`,
    );
  // With --write, the report says what was done and what is left.
  if (!options.json && write === undefined) tell(fix.note);
  if (items.some(({ state }) => state === 'rejected'))
    warn('Its plan was rejected, and this fix may give the same rights.');
  if (write !== undefined) return writeFix(fix.edits, write, options);
  if (!fix.yaml && fix.edits) warn('This fix is an edit, and has no YAML to apply. Add --write with your checkout.');
  show(options, fix, ({ yaml }) => yamlLines(yaml));
}

export function addFixCommand(incident: Command): void {
  remote(incident, 'fix <id>', 'print the lasting fix as YAML for "kubectl apply -f -", or make it in a checkout')
    .option('--write <folder>', 'edit the manifests or the chart in this folder, if a render proves the edit')
    .option('--dry-run', 'print the diff and write nothing')
    .option('--everywhere', 'correct a shared name for other overlays too, though it cannot be checked there')
    .option('-f, --values <file>', 'values for a chart that nothing in the folder deploys (may be repeated)', repeated)
    .option('--set <key=value>', 'one value for that chart (may be repeated)', repeated)
    .option('--release <name>', "that chart's release, in place of the incident's")
    .option('-n, --namespace <name>', "where that chart goes, in place of the incident's", namespace)
    .option('--download', 'let kustomize and Helm download remote bases, charts and dependencies')
    .action(runFix);
}
