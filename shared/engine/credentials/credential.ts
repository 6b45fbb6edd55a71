import * as z from 'zod';
import { FIELD_FORMS } from '../../findings/names';
import { DOUBTS, type Doubt } from './doubts';

// What is said about one credential. It is made of names and dates, and never of a value or a hash of one.

const name = z.string().min(1).max(253);
const namespace = z.string().regex(FIELD_FORMS.namespace).optional();
const time = z.iso.datetime();
const object = { kind: z.string().regex(FIELD_FORMS.kind), namespace, name };

export const credentialSchema = z.object({
  ...object,
  key: name.optional().describe("The Secret's key that expires, or the name of a webhook"),
  holds: z.enum(['certificate', 'ca', 'token', 'account-token', 'registry-login', 'other']),
  expiresAt: time.optional(),
  usage: z.enum(['used', 'unused', 'unsure']),
  doubt: z
    .enum(Object.keys(DOUBTS) as Doubt[])
    .optional()
    .describe('Why its usage is unsure'),
  users: z.array(z.object({ ...object, via: z.string().max(100) })),
  moreUsers: z.int().min(1).optional().describe('How many users are not listed'),
  mayBeReadBy: z.array(z.object(object)).optional().describe('The first few accounts or workloads behind the doubt'),
  lastUsedOn: z.iso.date().optional().describe("For an account's token: the last day that the API server saw it"),
  staleIn: z
    .array(z.object({ ...object, pods: z.int().min(1), changedAt: time, isSure: z.boolean() }))
    .optional()
    .describe('The workloads with pods that were given a value before it changed'),
  producer: z.string().max(400).optional().describe('What writes it'),
});

export type Credential = z.infer<typeof credentialSchema>;
export type User = Credential['users'][number];

export interface CredentialFilter {
  /** In epoch milliseconds. Those that have expired already match too. */
  expiresBy?: number;
  unused?: boolean;
  stale?: boolean;
}

/** Whether a credential meets every condition that is given. */
export const matchesFilter = (credential: Credential, { expiresBy, unused, stale }: CredentialFilter): boolean =>
  (expiresBy === undefined || Date.parse(credential.expiresAt ?? '') <= expiresBy) &&
  (!unused || credential.usage === 'unused') &&
  (!stale || credential.staleIn !== undefined);
