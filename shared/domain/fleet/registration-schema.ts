import { X509Certificate } from 'node:crypto';
import * as z from 'zod';
import { FIELD_FORMS } from '../../findings/names';
import { urlSchema } from '../addresses';

export const clusterNameSchema = z
  .string()
  .regex(FIELD_FORMS.cluster, 'must be 1 to 100 letters, digits, dots, dashes or underscores');

function isCertificate(pem: string): boolean {
  try {
    return !pem.includes('PRIVATE KEY') && Boolean(new X509Certificate(pem));
  } catch {
    return false;
  }
}

export const tokenHashSchema = z
  .string()
  .regex(/^[0-9a-f]{64}$/, 'must be a SHA-256 in lower-case hex')
  .describe('The SHA-256 of a token of your own, so that the token itself is never sent');

export const labelsSchema = z
  .record(z.string().regex(/^[A-Za-z0-9][\w./-]{0,316}$/), z.string().regex(/^[\w.-]{0,63}$/, 'must be a label value'))
  .refine((labels) => Object.keys(labels).length <= 64, 'may hold at most 64 labels');

const settings = {
  mode: z.enum(['observe', 'enforce']).default('observe'),
  labels: labelsSchema.default({}),
  namespace: z
    .string()
    .regex(FIELD_FORMS.namespace)
    .optional()
    .describe('Where the chart is installed. It is protected'),
  clusterTokenHash: tokenHashSchema.optional(),
};

/** Strict, so that a kubeconfig's `exec` or `auth-provider`, which would run a program, is refused. */
const directSchema = z.strictObject({
  connection: z.literal('direct').optional(),
  server: urlSchema('server', 1000),
  caCertificate: z
    .string()
    .max(32_768)
    .refine(isCertificate, 'must be PEM certificates, not base64, with no private key')
    .optional(),
  credentials: z
    .strictObject({
      token: z
        .string()
        .trim()
        .regex(/^[!-~]{1,16384}$/, 'must be a bearer token')
        .optional(),
      eks: z
        .strictObject({
          clusterName: z.string().regex(/^[A-Za-z0-9][\w-]{0,99}$/),
          region: z.string().regex(/^[a-z]{2,4}(?:-[a-z]{1,20}){1,2}-\d{1,2}$/, 'must be an AWS region'),
          roleArn: z
            .string()
            .regex(/^arn:aws[a-z-]{0,20}:iam::\d{12}:role\/[\w+=,.@/-]{1,512}$/, 'must be the ARN of a role'),
          externalId: z
            .string()
            .regex(/^[\w+=,.@:/-]{2,1224}$/)
            .optional(),
        })
        .optional(),
    })
    .refine(({ token, eks }) => !token !== !eks, 'needs either token or eks'),
  proxyUrl: urlSchema('proxy', 1000).optional(),
  tlsServerName: z
    .string()
    .regex(/^[\w.:-]{1,253}$/, 'must be a host name')
    .optional()
    .describe("The name in its certificate, if that is not the server's"),
  ...settings,
});

const agentSchema = z.strictObject({
  connection: z.literal('agent'),
  uid: z
    .string()
    .regex(FIELD_FORMS.uid)
    .optional()
    .describe("Of its kube-system namespace. By default, the first agent's"),
  agentTokenHash: tokenHashSchema
    .optional()
    .describe('Of a token of your own: "fmg.<name>." and 20 or more random letters'),
  ...settings,
});

export const registrationSchema = z.discriminatedUnion('connection', [directSchema, agentSchema], {
  error: ({ code }) => (code === 'invalid_union' ? 'must be "direct" or "agent"' : undefined),
});

export type DirectRegistration = z.infer<typeof directSchema>;
export type AgentRegistration = z.infer<typeof agentSchema>;
export type Registration = DirectRegistration | AgentRegistration;
