import * as z from 'zod';
import { secretSourceSchema } from '../../engine/clues/secret-sources';
import { SEVERITIES } from '../../engine/scan/world';
import { ownKindsSchema } from '../../graph/own-kinds';
import { accessSchema, shortName, slackApprovers, slackChannel, teamSchema } from './access-schema';
import { checkDestination, destinationFields } from './git';
import { clusterFields, matchSchema, namespaceGlob, ruleMatchSchema } from './match-schema';
import { sinkSchema, variableOf } from './sinks';

export const ACTIONS = ['auto', 'approve', 'pull-request', 'observe', 'ignore', 'never'] as const;

const ruleSchema = z
  .strictObject({
    name: shortName.optional(),
    match: ruleMatchSchema.default({}),
    action: z.enum(ACTIONS),
    approvals: z.int().min(1).max(5).optional().describe('How many different people must approve. One, by default'),
  })
  .refine(({ action, approvals }) => !approvals || action === 'approve', {
    path: ['approvals'],
    error: 'is only for the action approve',
  });

const soakSeconds = z.int().min(0).max(604_800);

const rolloutSchema = z.strictObject({
  waves: z
    .array(z.strictObject({ name: shortName.optional(), ...clusterFields, soakSeconds: soakSeconds.optional() }))
    .max(20)
    .describe('A cluster is in the first that matches it. Those that none matches go last'),
  soakSeconds: soakSeconds.default(600).describe("How long a wave's repairs must hold before the next begins"),
});

/** Checks what depends on other entries: that names are unique, and that each team which is named exists. */
function checkNames({ rules, teams = [], access = [], sinks = [] }: Policy, context: z.RefinementCtx): void {
  const complain = (path: PropertyKey[], message: string): void => context.addIssue({ code: 'custom', path, message });
  for (const [section, entries] of Object.entries({ rules, teams }))
    for (const [at, { name }] of entries.entries())
      if (name && entries.findIndex((each) => each.name === name) < at)
        complain([section, at, 'name'], `an earlier entry is named ${name} too`);
  for (const [at, variable] of sinks.map(variableOf).entries())
    if (sinks.findIndex((each) => variableOf(each) === variable) < at)
      complain(['sinks', at, 'name'], `an earlier sink has its credential in ${variable} too`);
  const named = [
    ...access.map(({ team }, at) => ({ team, path: ['access', at, 'team'] })),
    ...sinks.map(({ match: { team } }, at) => ({ team, path: ['sinks', at, 'match', 'team'] })),
  ];
  for (const { team = [], path } of named)
    for (const each of [team].flat())
      if (!teams.some(({ name }) => name === each)) complain(path, `there is no ${each} under "teams"`);
}

const perHour = z.int().min(0).max(1_000_000);

const fieldsSchema = z.strictObject({
  version: z.literal(1).default(1),
  rules: z.array(ruleSchema).max(500).default([]).describe('Tried in order; the first match wins'),
  graceSeconds: z
    .int()
    .min(0)
    .max(86_400)
    .default(60)
    .describe('How long a missing Secret or account may wait for its own producer'),
  budgets: z
    .strictObject({
      perNamespacePerHour: perHour.optional().describe("By default half of the cluster's, and at least 3"),
      perClusterPerHour: perHour.default(20),
      perFleetPerHour: perHour.default(200),
    })
    .prefault({})
    .describe('The most automatic repairs in any hour'),
  secretSources: z.array(secretSourceSchema).max(200).default([]).describe('Where a missing Secret may come from'),
  kinds: ownKindsSchema.optional().describe('The fields of your own kinds that name Secrets, accounts or roles'),
  protectedNamespaces: z
    .array(namespaceGlob)
    .max(200)
    .default([])
    .describe("Never written to, like kube-* and fleetmend's own"),
  scan: z
    .strictObject({
      intervalSeconds: z.literal(0).or(z.int().min(60).max(2_592_000)).default(86_400).describe('0 switches it off'),
      severity: z
        .enum(SEVERITIES)
        .default('error')
        .describe('The mildest problem that becomes an incident. An expiry always does'),
    })
    .optional()
    .describe("The back end's own scan of each cluster"),
  git: z
    .array(z.strictObject({ match: matchSchema.default({}), ...destinationFields }).superRefine(checkDestination))
    .max(200)
    .optional()
    .describe('Where pull requests go; the first match wins'),
  slack: z
    .strictObject({
      channel: slackChannel.optional(),
      approvers: slackApprovers,
      routes: z
        .array(z.strictObject({ match: matchSchema.default({}), channel: slackChannel }))
        .max(200)
        .default([]),
    })
    .prefault({}),
  sinks: z.array(sinkSchema).max(50).optional().describe('Webhooks and pagers. Each that matches is told'),
  teams: z.array(teamSchema).max(200).optional(),
  access: z.array(accessSchema).max(500).optional().describe('What people may do once they have signed in'),
  rollout: rolloutSchema.optional().describe("The order in which a group's approval reaches clusters"),
});

export const policySchema = fieldsSchema.superRefine(checkNames).meta({ title: 'fleetmend policy' });

export type Policy = z.infer<typeof fieldsSchema>;
export type Rule = z.infer<typeof ruleSchema>;
export type Action = Rule['action'];
export type Team = z.infer<typeof teamSchema>;

/** Nothing if there are none, because an older agent refuses a question with a field that it does not know. */
export const ownKindsOf = ({ kinds }: Policy): Policy['kinds'] => (kinds?.length ? kinds : undefined);

export const namesRestart = ({ match }: Rule): boolean => [match.repair].flat().includes('restart');

export const scanSettingsOf = ({ scan }: Policy): NonNullable<Policy['scan']> =>
  policySchema.shape.scan.unwrap().parse(scan ?? {});
