import type { Command } from 'commander';
import { type ClientOptions, clientOf, remote } from '../client';
import { show } from '../output';

export function addSlackCommands(root: Command): void {
  const slack = root.command('slack').description('try the Slack set-up');
  remote(slack, 'test', "post a test message to each of the policy's channels")
    .option('--channel <id>', 'to this channel instead')
    .action(async (options: ClientOptions & { channel?: string }) => {
      const sent = await clientOf(options).post<{ channels: string[] }>('/v1/slack/test', { channel: options.channel });
      show(options, sent, ({ channels }) => `Posted to ${channels.join(', ')}.`);
    });
}
