import type { Command } from 'commander';
import type { TokenView } from '../../functions/routes/tokens';
import { SCOPES } from '../../shared/domain/access/authorize';
import { type ClientOptions, clientOf, remote } from '../client';
import { show, table } from '../output';
import { duration, labelOption } from './options';

interface NewToken {
  scope: string[];
  team?: string;
  expiresIn?: number;
  namePattern?: string;
  label?: Record<string, string>;
}

export function addTokenCommands(root: Command): void {
  const token = root.command('token').description('make, list and revoke API tokens');
  remote(token, 'create <name>', 'make a token, and print it this once')
    .requiredOption('--scope <scopes>', `with commas: ${SCOPES.join(', ')}`, (scopes, earlier: string[] = []) => [
      ...earlier,
      ...scopes.split(','),
    ])
    .option('--team <name>', 'only for what this team of the policy owns, with the scope read or approve')
    .option('--expires-in <time>', 'such as 90m, 12h or 30d (default: never, or for enrol, 7d)', duration)
    .option('--name-pattern <glob>', 'for the scope enrol: the cluster names that it may register (default: any)')
    .addOption(labelOption('for the scope enrol: a label that its clusters get'))
    .action(async (name: string, options: ClientOptions & NewToken) => {
      const { scope: scopes, team, expiresIn: expiresInSeconds, namePattern, label: labels } = options;
      const body = { name, scopes, team, expiresInSeconds, namePattern, labels };
      show(options, await clientOf(options).post<{ token: string }>('/v1/tokens', body), (made) => made.token);
    });
  remote(token, 'list', 'list tokens').action(async (options: ClientOptions) => {
    const items = await clientOf(options).list<TokenView>('/v1/tokens');
    const rows = items.map((each) => [
      each.name,
      each.scopes.join(','),
      each.createdBy,
      each.createdAt,
      each.revokedAt,
      each.expiresAt,
      each.team,
    ]);
    show(options, { items }, () => table(['NAME', 'SCOPES', 'BY', 'CREATED', 'REVOKED', 'EXPIRES', 'TEAM'], rows));
  });
  remote(token, 'revoke <name>', 'revoke a token at once').action(async (name: string, options: ClientOptions) => {
    const revoked = await clientOf(options).call('DELETE', `/v1/tokens/${encodeURIComponent(name)}`);
    show(options, revoked, () => `Revoked ${name}.`);
  });
}
