import type { Command } from 'commander';
import { type ClientOptions, clientOf, remote } from '../client';
import { show } from '../output';
import { reasonOption } from './options';

export function addPauseCommands(root: Command): void {
  for (const verb of ['pause', 'resume']) {
    remote(
      root,
      verb,
      verb === 'pause' ? 'start no new repair; half-done ones finish, and undo still works' : 'end a pause',
    )
      .option('--cluster <name>', 'in one cluster, and not the whole fleet')
      .addOption(reasonOption())
      .action(async (options: ClientOptions & { cluster?: string; reason?: string }) => {
        const where = options.cluster ?? 'the fleet';
        show(
          options,
          await clientOf(options).call<{ paused: boolean }>('POST', `/v1/${verb}`, {
            cluster: options.cluster,
            reason: options.reason,
          }),
          ({ paused }) => {
            if (verb === 'pause') return `Repairs are paused in ${where}.`;
            return paused
              ? `The pause of ${where} is over, but the whole fleet is still paused.`
              : `The pause of ${where} is over.`;
          },
        );
      });
  }
}
