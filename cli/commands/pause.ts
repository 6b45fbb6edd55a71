import type { Command } from 'commander';
import { type ClientOptions, clientOf, remote } from '../client';
import { show } from '../output';
import { reasonOption } from './options';

const DESCRIPTIONS = {
  pause: 'start no new repair; half-done ones finish, and undo still works',
  resume: 'end a pause',
};

function outcomeOf(verb: string, where: string, isPaused: boolean): string {
  if (verb === 'pause') return `Repairs are paused in ${where}.`;
  return `The pause of ${where} is over${isPaused ? ', but the whole fleet is still paused' : ''}.`;
}

export function addPauseCommands(root: Command): void {
  for (const [verb, description] of Object.entries(DESCRIPTIONS)) {
    remote(root, verb, description)
      .option('--cluster <name>', 'in one cluster, and not the whole fleet')
      .addOption(reasonOption())
      .action(async (options: ClientOptions & { cluster?: string; reason?: string }) => {
        const { cluster, reason } = options;
        const answer = await clientOf(options).post<{ paused: boolean }>(`/v1/${verb}`, { cluster, reason });
        show(options, answer, ({ paused }) => outcomeOf(verb, cluster ?? 'the fleet', paused));
      });
  }
}
