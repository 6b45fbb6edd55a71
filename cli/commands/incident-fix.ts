import type { Command } from 'commander';
import { type ClientOptions, clientOf, remote } from '../client';
import { lookUp } from '../look-up';
import { show, tell, warn } from '../output';
import { yamlLines } from '../yaml-lines';

/** Only the YAML goes to standard output, so that it can be piped to kubectl. */
async function printFix(id: string, options: ClientOptions): Promise<void> {
  const items = await lookUp(clientOf(options), id);
  const [fix, ...others] = items.flatMap((each) => each.fix ?? []);
  if (!fix) throw new Error(`${id} has no lasting fix in YAML. "fleetmend incident show ${id}" says what to do.`);
  if (others.some(({ yaml }) => yaml !== fix.yaml))
    throw new Error(
      `The clusters need different fixes. Name one incident; "fleetmend incident show ${id}" lists them.`,
    );
  if (!options.json) tell(fix.note);
  if (items.some(({ state }) => state === 'rejected'))
    warn('Its plan was rejected, and this fix may give the same rights.');
  show(options, fix, ({ yaml }) => yamlLines(yaml));
}

export function addFixCommand(incident: Command): void {
  remote(incident, 'fix <id>', 'print the lasting fix as YAML alone, for "kubectl apply -f -" or a chart').action(
    printFix,
  );
}
