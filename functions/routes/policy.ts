import * as z from 'zod';
import { clusters } from '../../shared/domain/fleet/clusters';
import { applyPolicy } from '../../shared/domain/policy/apply';
import { policySchema } from '../../shared/domain/policy/schema';
import { currentPolicy, warningsOnVersion } from '../../shared/domain/policy/stored';
import type { PolicyVersion } from '../../shared/domain/policy/versions';
import { versionNumbered, versionPage } from '../../shared/domain/policy/versions';
import { warningsOn } from '../../shared/domain/policy/warnings';
import { policyChangeSchema, previewPage } from '../../shared/domain/upkeep/policy-preview';
import { collect } from '../../shared/engine/kube';
import { digest } from '../../shared/util/text';
import { iso } from '../../shared/util/time';
import { pageOf, paging, type Route, route, time } from './route';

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
    body: policySchema,
    response: policySchema,
    handle: ({ ports, by, body }) => applyPolicy(ports, body, by),
  }),
  route({
    method: 'POST',
    path: '/v1/policy/dry-run',
    scope: 'read',
    summary: 'List the waiting incidents that a policy would treat otherwise. Nothing is changed',
    query: z.strictObject({ after: paging.after }),
    body: policySchema,
    response: pageOf(policyChangeSchema),
    handle: async ({ ports, query: { after }, body }) => ({
      ...(await previewPage(ports, body, after)),
      warnings: after ? undefined : warningsOn(body, await collect(clusters.all(ports))),
    }),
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
