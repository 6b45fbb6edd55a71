import * as z from 'zod';
import type { Caller } from '../../shared/domain/access/authorize';
import { accessOfPerson, type Holder } from '../../shared/domain/access/holders';
import { Problem } from '../../shared/domain/errors';
import { clusters } from '../../shared/domain/fleet/clusters';
import { notesOn, policyChangeSchema, previewPage } from '../../shared/domain/jobs/policy-preview';
import { applyPolicy } from '../../shared/domain/policy/apply';
import { type Policy, policySchema } from '../../shared/domain/policy/schema';
import { currentPolicy, warningsOnVersion } from '../../shared/domain/policy/stored';
import { policyDiff, policyText } from '../../shared/domain/policy/text';
import { currentVersion, type PolicyVersion, versionNumbered, versionPage } from '../../shared/domain/policy/versions';
import { warningsOn } from '../../shared/domain/policy/warnings';
import { collect } from '../../shared/engine/kube';
import { digest } from '../../shared/util/text';
import { iso } from '../../shared/util/time';
import { MAX_SETTINGS_BYTES, parseSettings } from '../../shared/util/yaml-settings';
import { pageOf, paging, type Route, route, time, warnings } from './route';

const versionViewSchema = z.object({
  number: z.int(),
  by: z.string(),
  at: time,
  digest: z.string().describe('Equal for equal policies'),
});

export type VersionView = z.infer<typeof versionViewSchema>;

const versionView = ({ number, by, at, policy }: PolicyVersion): VersionView => ({
  number,
  by,
  at: iso(at),
  digest: digest(policy, 12),
});

const lockoutOf = (caller: Caller, holder: Holder, policy: Policy): string | undefined =>
  'person' in holder &&
  caller.scopes.includes('admin') &&
  !accessOfPerson(policy, holder.person).scopes.includes('admin')
    ? 'This policy would take the scope admin from you, so you could not put it right. Keep yourself or one of your groups under "access", or have another admin apply it.'
    : undefined;

export const POLICY_ROUTES: Route[] = [
  route({
    method: 'GET',
    path: '/v1/policy',
    scope: 'read',
    summary: 'Show the policy in force, with its defaults filled in',
    response: policySchema,
    handle: ({ ports }) => currentPolicy(ports),
  }),
  route({
    method: 'GET',
    path: '/v1/policy/text',
    scope: 'read',
    summary: 'Show the policy in force as YAML, to edit',
    response: z.object({ version: z.int().describe('0 for the default policy'), text: z.string() }),
    async handle({ ports }) {
      // The number is read first. If the policy changes in between, an apply that names it is refused.
      const version = (await currentVersion(ports))?.number ?? 0;
      return { version, text: policyText(await currentPolicy(ports)) };
    },
  }),
  route({
    method: 'POST',
    path: '/v1/policy/check',
    scope: 'read',
    summary: 'Check a policy in YAML, as "fleetmend policy check" does. Nothing is changed',
    body: z.strictObject({ text: z.string() }),
    response: z.object({
      policy: policySchema.optional().describe('Set if there are no mistakes'),
      mistakes: z.array(z.object({ line: z.int().optional().describe('From 1'), message: z.string() })),
    }),
    async handle({ body: { text } }) {
      if (Buffer.byteLength(text) > MAX_SETTINGS_BYTES)
        throw new Problem(413, `The policy is larger than the limit of ${MAX_SETTINGS_BYTES / 1024} KiB.`);
      const parsed = parseSettings(text, 'policy', policySchema);
      return 'settings' in parsed ? { policy: parsed.settings, mistakes: [] } : parsed;
    },
  }),
  route({
    method: 'GET',
    path: '/v1/policy/warnings',
    scope: 'read',
    summary: 'Name the rules and routes that can never match, or that match no registered cluster',
    response: z.object({ items: z.array(z.string()) }),
    handle: async ({ ports }) => ({
      items: [
        ...(await warningsOnVersion(ports)),
        ...warningsOn(await currentPolicy(ports), await collect(clusters.all(ports))),
      ],
    }),
  }),
  route({
    method: 'PUT',
    path: '/v1/policy',
    scope: 'admin',
    summary: 'Replace the policy',
    query: z.object({
      replaces: z.coerce.number().int().min(0).optional().describe('Only if this version is in force, or with 0, none'),
    }),
    body: policySchema,
    response: policySchema,
    async handle({ ports, by, caller, holder, query, body }) {
      const lockout = lockoutOf(caller, holder, body);
      if (lockout) throw new Problem(409, `Nothing was applied. ${lockout}`);
      return applyPolicy(ports, body, by, query.replaces);
    },
  }),
  route({
    method: 'POST',
    path: '/v1/policy/dry-run',
    scope: 'read',
    summary: 'List the waiting incidents that a policy would treat otherwise. Nothing is changed',
    query: z.strictObject({ after: paging.after }),
    body: policySchema,
    response: pageOf(policyChangeSchema).extend({
      notes: warnings.describe('What the list cannot show, such as who gains or loses access'),
      diff: z.string().optional().describe('A unified diff from the policy in force. Empty if they are the same'),
    }),
    async handle({ ports, caller, holder, query: { after }, body }) {
      const page = await previewPage(ports, body, after);
      if (after) return page;
      const lockout = lockoutOf(caller, holder, body) ?? [];
      const current = await currentPolicy(ports);
      return {
        ...page,
        notes: notesOn(current, body),
        diff: policyDiff(current, body),
        warnings: warningsOn(body, await collect(clusters.all(ports))).concat(lockout),
      };
    },
  }),
  route({
    method: 'GET',
    path: '/v1/policy/versions',
    scope: 'read',
    summary: "List the policy's versions, newest first",
    query: z.strictObject(paging),
    response: pageOf(versionViewSchema),
    async handle({ ports, query }) {
      const { items, next } = await versionPage(ports, query);
      return { items: items.map(versionView), next };
    },
  }),
  route({
    method: 'GET',
    path: '/v1/policy/versions/{number}',
    scope: 'read',
    summary: 'Show a version of the policy, as it was applied',
    params: z.object({ number: z.coerce.number().int().min(1).max(999_999_999) }),
    response: versionViewSchema.extend({ policy: z.looseObject({}), text: z.string().describe('As YAML') }),
    async handle({ ports, params }) {
      const version = await versionNumbered(ports, params.number);
      return { ...versionView(version), policy: version.policy, text: policyText(version.policy) };
    },
  }),
];
