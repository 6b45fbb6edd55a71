import type { Command } from 'commander';
import { VERBS, type Verb } from '../../shared/domain/incident/refusals';
import { remote } from '../client';
import { decide } from '../decide';
import { openPullRequest } from '../pull-request';
import { recheck } from '../recheck';
import { addFixCommand } from './incident-fix';
import { addListCommand } from './incident-list';
import { addShowCommand } from './incident-show';
import { addSnoozeCommand } from './incident-snooze';
import { addWaitCommand } from './incident-wait';
import { labelOption, reasonOption, repeated } from './options';

export function addIncidentCommands(root: Command): void {
  const incident = root
    .command('incident')
    .description('see what is broken, and approve, reject, cancel or undo repairs');
  addListCommand(incident);
  addShowCommand(incident);
  addWaitCommand(incident);
  addFixCommand(incident);
  addSnoozeCommand(incident);

  const rechecks = 'look in its cluster now, as after a fix by hand; with a fingerprint, in every cluster';
  remote(incident, 'recheck <id>', rechecks)
    .option('--no-wait', 'return once it is asked for, without waiting for the result')
    .action(recheck);

  remote(incident, 'pull-request <id>', 'open the lasting fix as a pull request; with a fingerprint, for every cluster')
    .option('--no-wait', 'return once it is asked for, without waiting for the forge')
    .action(openPullRequest);

  const descriptions: Record<Verb, string> = {
    approve: 'approve a plan; with a fingerprint, in every cluster that asks, wave by wave',
    reject: 'say no to a plan and each right in it; with a fingerprint, in every cluster',
    undo: 'take back a repair; with a fingerprint, in every cluster',
    cancel: 'stop a run, and take back what it has written; with a fingerprint, in every cluster',
  };
  for (const verb of VERBS) {
    const command = remote(incident, `${verb} <id>`, descriptions[verb]);
    if (verb === 'approve')
      command
        .option('--force', 'for a group: heed no earlier wave that is not part of this approval')
        .option(
          '--without <right>',
          'leave a right out, such as "delete secrets", or "secrets" for every verb (may be repeated)',
          repeated,
        );
    command
      .option('--plan <hash>', 'only if this is still the plan (may be repeated for a group)', repeated)
      .option('--cluster <name>', 'for a group: only in this cluster; * matches anything (may be repeated)', repeated)
      .addOption(labelOption('for a group: only in clusters with this label'))
      .addOption(reasonOption())
      .option('--no-wait', 'return once the decision is recorded, without waiting for its result')
      .action((id: string, options) => decide(verb, id, options));
  }
}
