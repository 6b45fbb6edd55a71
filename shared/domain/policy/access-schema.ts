import * as z from 'zod';
import { clusterFields, namespaceGlob } from './match-schema';

export const TEAM_SCOPES = ['read', 'approve'] as const;

export const shortName = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,62}$/, 'must be up to 63 letters, digits or any of . - _');
export const slackChannel = z
  .string()
  .regex(/^(?:[A-Z0-9]{2,30}|#[\w-]{1,80})$/, 'must be a channel id such as C0123456789');
export const slackApprovers = z
  .array(z.string().regex(/^[UW][A-Z0-9]{1,30}$/, 'must be a member id such as U0123456789'))
  .max(500)
  .default([]);

const groups = z.array(z.string().min(1).max(300)).max(200).describe('Exactly as the identity provider names them');

export const teamSchema = z.strictObject({
  name: shortName,
  namespaces: z.array(namespaceGlob, 'must be a list of namespaces, in which * matches anything').min(1).max(200),
  ...clusterFields,
  groups: groups.default([]),
  scope: z.enum(TEAM_SCOPES).default('read').describe('What its groups may do'),
  slack: z.strictObject({ channel: slackChannel.optional(), approvers: slackApprovers }).optional(),
});

export const accessSchema = z
  .strictObject({
    groups: groups.min(1),
    scope: z.enum([...TEAM_SCOPES, 'register', 'admin']),
    team: shortName.optional().describe('Without it, the scope is for the whole fleet'),
  })
  .refine(
    ({ team, scope }) => !team || TEAM_SCOPES.some((each) => each === scope),
    'may give a team only the scope read or approve',
  );
