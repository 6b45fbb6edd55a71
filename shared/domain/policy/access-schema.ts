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

const names = z.array(z.string().min(1).max(300)).max(200);

/** Whom an entry is for. */
const members = {
  groups: names.default([]).describe('Exactly as the identity provider names them'),
  people: names.optional().describe("Each is a verified email address, or the identity provider's id of a person"),
};

export const teamSchema = z.strictObject({
  name: shortName,
  namespaces: z.array(namespaceGlob, 'must be a list of namespaces, in which * matches anything').min(1).max(200),
  ...clusterFields,
  ...members,
  scope: z.enum(TEAM_SCOPES).default('read').describe('What its groups and people may do'),
  slack: z.strictObject({ channel: slackChannel.optional(), approvers: slackApprovers }).optional(),
});

export const accessSchema = z
  .strictObject({
    ...members,
    scope: z.enum([...TEAM_SCOPES, 'register', 'admin']),
    team: shortName.optional().describe('Without it, the scope is for the whole fleet'),
  })
  .refine(({ groups, people = [] }) => groups.length + people.length > 0, 'must name some groups or people')
  .refine(
    ({ team, scope }) => !team || TEAM_SCOPES.some((each) => each === scope),
    'may give a team only the scope read or approve',
  );
