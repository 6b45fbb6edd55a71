import type { Command } from 'commander';
import { stringify } from 'yaml';
import type { Policy } from '../../shared/domain/policy/schema';
import { warningsOn } from '../../shared/domain/policy/warnings';
import { BUILT_IN_SOURCES } from '../../shared/engine/secret-sources';
import { counted } from '../../shared/util/text';
import { type ClientOptions, clientOf, remote } from '../client';
import { indent, show, warn } from '../output';
import { readPolicy } from '../policy-file';

export const policySummary = ({ rules, secretSources }: Policy): string =>
  `${counted(rules.length, 'rule')} and ${counted(secretSources.length, 'Secret source')}`;

async function warnOfIdleRules(options: ClientOptions): Promise<void> {
  for await (const warning of clientOf(options).each<string>('/v1/policy/warnings')) warn(warning);
}

export function addPolicyCommands(root: Command): void {
  const policy = root.command('policy').description('check, apply or show the policy');
  policy
    .command('check <file>')
    .description('check a policy file, with no back end')
    .option('--json', 'print the policy as it is understood')
    .action((file: string, options: { json?: boolean }) => {
      const read = readPolicy(file);
      for (const warning of warningsOn(read)) warn(warning);
      show(options, read, () => `${file} is valid: ${policySummary(read)}.`);
    });

  remote(policy, 'apply <file>', 'replace the policy').action(async (file: string, options: ClientOptions) => {
    const read = readPolicy(file);
    const applied = await clientOf(options).call<Policy>('PUT', '/v1/policy', read);
    show(options, applied, () => `Applied ${policySummary(applied)}.`);
    await warnOfIdleRules(options);
  });

  remote(policy, 'show', 'print the policy in force').action(async (options: ClientOptions) => {
    const builtIn = indent(`Built-in secretSources, tried after those above:\n${stringify(BUILT_IN_SOURCES)}`, '# ');
    show(
      options,
      await clientOf(options).call<Policy>('GET', '/v1/policy'),
      (current) => `${stringify(current)}\n${builtIn}`,
    );
    await warnOfIdleRules(options);
  });
}
