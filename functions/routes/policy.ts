import * as z from 'zod';
import type { Caller } from '../../shared/domain/access/authorize';
import { accessOfGroups, type Holder } from '../../shared/domain/access/holders';
import { Problem } from '../../shared/domain/errors';
import { clusters } from '../../shared/domain/fleet/clusters';
import { notesOn, policyChangeSchema, previewPage } from '../../shared/domain/jobs/policy-preview';
import { applyPolicy } from '../../shared/domain/policy/apply';
import { type Policy, policySchema } from '../../shared/domain/policy/schema';
import { currentPolicy, warningsOnVersion } from '../../shared/domain/policy/stored';
import { type PolicyVersion, versionNumbered, versionPage } from '../../shared/domain/policy/versions';
import { warningsOn } from '../../shared/domain/policy/warnings';
import { collect } from '../../shared/engine/kube';
import { digest } from '../../shared/util/text';
import { iso } from '../../shared/util/time';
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
  !accessOfGroups(policy, holder.person.groups).scopes.includes('admin')
    ? 'This policy would take the scope admin from you, so you could not put it right. Keep one of your groups under "access", or have another admin apply it.'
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
    response: pageOf(policyChangeSchema).extend({ notes: warnings.describe('What the list cannot show') }),
    async handle({ ports, caller, holder, query: { after }, body }) {
      const page = await previewPage(ports, body, after);
      if (after) return page;
      const lockout = lockoutOf(caller, holder, body) ?? [];
      return {
        ...page,
        notes: notesOn(await currentPolicy(ports), body),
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
    response: versionViewSchema.extend({ policy: z.looseObject({}) }),
    async handle({ ports, params }) {
      const version = await versionNumbered(ports, params.number);
      return { ...versionView(version), policy: version.policy };
    },
  }),
];
