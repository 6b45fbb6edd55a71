import { type Command, InvalidArgumentError } from 'commander';
import { SCOPES } from '../../shared/domain/access/authorize';
import { collect } from '../../shared/engine/kube';
import { DAY, HOUR, MINUTE, SECOND } from '../../shared/util/time';
import { type ClientOptions, clientOf, remote } from '../client';
import { show, table } from '../output';
import { labelOption } from './options';

interface TokenView {
  name: string;
  scopes: string[];
  team?: string;
  createdBy: string;
  createdAt: string;
  revokedAt?: string;
  expiresAt?: string;
}

interface NewToken {
  scope: string[];
  team?: string;
  expiresIn?: number;
  namePattern?: string;
  label?: Record<string, string>;
}

/** In seconds. */
function duration(text: string): number {
  const [, count, unit = ''] = /^(\d{1,9})([smhd])$/.exec(text) ?? [];
  const length = { s: SECOND, m: MINUTE, h: HOUR, d: DAY }[unit];
  if (!length) throw new InvalidArgumentError('It must be a whole number and s, m, h or d.');
  return (Number(count) * length) / SECOND;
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
      show(options, await clientOf(options).call<{ token: string }>('POST', '/v1/tokens', body), (made) => made.token);
    });
  remote(token, 'list', 'list tokens').action(async (options: ClientOptions) => {
    const items = await collect(clientOf(options).each<TokenView>('/v1/tokens'));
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
    show(
      options,
      await clientOf(options).call('DELETE', `/v1/tokens/${encodeURIComponent(name)}`),
      () => `Revoked ${name}.`,
    );
  });
}
