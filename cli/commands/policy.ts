import { type Command, InvalidArgumentError } from 'commander';
import { stringify } from 'yaml';
import type { VersionView } from '../../functions/routes/policy';
import type { PolicyChange } from '../../shared/domain/jobs/policy-preview';
import type { Policy } from '../../shared/domain/policy/schema';
import { warningsOn } from '../../shared/domain/policy/warnings';
import type { Page } from '../../shared/domain/ports';
import { describeRule } from '../../shared/domain/timeline/reasons';
import { BUILT_IN_SOURCES } from '../../shared/engine/clues/secret-sources';
import { counted } from '../../shared/util/text';
import { type Client, type ClientOptions, clientOf, remote } from '../client';
import { targetOf } from '../incident-note';
import { indent, type Lines, print, show, showList, table, tell, warn } from '../output';
import { readPolicy } from '../policy-file';
import { yamlLines } from '../yaml-lines';

type ApplyOptions = ClientOptions & { dryRun?: boolean };

export const policySummary = ({ rules, secretSources }: Policy): string =>
  `${counted(rules.length, 'rule')} and ${counted(secretSources.length, 'Secret source')}`;

async function warnOfIdleRules(client: Client): Promise<void> {
  for await (const warning of client.each<string>('/v1/policy/warnings')) warn(warning);
}

interface Preview {
  items: PolicyChange[];
  warnings: string[];
  notes: string[];
}

async function preview(client: Client, policy: Policy): Promise<Preview> {
  const whole: Preview = { items: [], warnings: [], notes: [] };
  let after: string | undefined;
  do {
    const page: Page<PolicyChange> & Partial<Preview> = await client.call('POST', '/v1/policy/dry-run', policy, {
      after,
    });
    whole.items.push(...page.items);
    if (!after) Object.assign(whole, { warnings: page.warnings ?? [], notes: page.notes ?? [] });
    after = page.next;
  } while (after);
  return whole;
}

const describeOutcome = ({ action, approvals = 1, rule }: PolicyChange['after']): string =>
  `${action}${approvals > 1 ? ` by ${approvals}` : ''}${rule ? `, rule ${describeRule(rule)}` : ''}`;

const changeTable = (items: PolicyChange[]): Lines =>
  table(
    ['ID', 'CLUSTER', 'TARGET', 'BEFORE', 'AFTER'],
    items.map((each) => [
      each.id,
      each.cluster,
      targetOf(each),
      describeOutcome(each.before),
      describeOutcome(each.after),
    ]),
  );

async function dryRun(client: Client, policy: Policy, options: ClientOptions): Promise<void> {
  const result = await preview(client, policy);
  const { items, warnings } = result;
  for (const warning of warnings) warn(warning);
  const released = items.filter((each) => each.released).length;
  if (!options.json) print(result.notes);
  const none = 'No waiting incident would change. Nothing was applied.';
  const summary = `${counted(items.length, 'incident')} would change, and ${released || 'none'} of them would be repaired with nobody asked. Nothing was applied.`;
  show(options, result, () => (items.length === 0 ? none : [changeTable(items), '', summary]));
}

async function apply(client: Client, policy: Policy, options: ApplyOptions): Promise<void> {
  if (options.dryRun) return dryRun(client, policy, options);
  const { items, notes } = await preview(client, policy);
  const applied = await client.call<Policy>('PUT', '/v1/policy', policy);
  const [version] = (await client.get<Page<VersionView>>('/v1/policy/versions', { limit: 1 })).items;
  const inForce = version ? ` Version ${version.number} is in force.` : '';
  show(options, applied, () => `Applied ${policySummary(applied)}.${inForce}`);
  const released = items.filter((each) => each.released);
  const say = options.json ? tell : print;
  if (released.length > 0)
    say([
      `It released ${counted(released.length, 'incident')}, to be repaired with nobody asked, as far as pauses and budgets allow:`,
      changeTable(released),
    ]);
  if (items.length > released.length)
    say(
      `It changed the ruling on ${counted(items.length - released.length, 'incident')} without releasing any of those.`,
    );
  for (const note of notes.slice(1)) say(note);
  await warnOfIdleRules(client);
}

function versionNumber(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text))
    throw new InvalidArgumentError('It must be a number from "fleetmend policy history".');
  return Number(text);
}

const policyNumbered = async (client: Client, number: number): Promise<Policy> =>
  (await client.get<{ policy: Policy }>(`/v1/policy/versions/${number}`)).policy;

const DRY_RUN = ['--dry-run', 'apply nothing, and list the waiting incidents that would change'] as const;

export function addPolicyCommands(root: Command): void {
  const policy = root.command('policy').description('check, apply or show the policy, or go back to an earlier one');
  policy
    .command('check <file>')
    .description('check a policy file, with no back end')
    .option('--json', 'print the policy as it is understood')
    .action((file: string, options: { json?: boolean }) => {
      const read = readPolicy(file);
      for (const warning of warningsOn(read)) warn(warning);
      show(options, read, () => `${file} is valid: ${policySummary(read)}.`);
    });

  remote(policy, 'apply <file>', 'replace the policy, and say which incidents that releases')
    .option(...DRY_RUN)
    .action(async (file: string, options: ApplyOptions) => {
      const read = readPolicy(file);
      await apply(clientOf(options), read, options);
    });

  remote(policy, 'show', 'print the policy in force, or an earlier version')
    .argument('[version]', 'its number', versionNumber)
    .action(async (version: number | undefined, options: ClientOptions) => {
      const client = clientOf(options);
      const builtIn = indent(
        ['Built-in secretSources, tried after those above:', yamlLines(stringify(BUILT_IN_SOURCES))],
        '# ',
      );
      const shown = await (version ? policyNumbered(client, version) : client.get<Policy>('/v1/policy'));
      show(options, shown, () => [yamlLines(stringify(shown, { lineWidth: 0 })), '', builtIn]);
      if (!version) await warnOfIdleRules(client);
    });

  remote(policy, 'history', "list the policy's versions, newest first").action(async (options: ClientOptions) => {
    const items = await clientOf(options).list<VersionView>('/v1/policy/versions');
    const none = 'No policy has been applied, so the default is in force.';
    showList(options, items, none, ({ number, at, by, digest }) => ({
      VERSION: number,
      APPLIED: at,
      BY: by,
      DIGEST: digest,
    }));
  });

  remote(policy, 'rollback', 'apply an earlier version again, as a new one')
    .argument('<version>', 'its number', versionNumber)
    .option(...DRY_RUN)
    .action(async (version: number, options: ApplyOptions) => {
      const client = clientOf(options);
      await apply(client, await policyNumbered(client, version), options);
    });
}
