import * as z from 'zod';
import manifest from '../../package.json' with { type: 'json' };
import { batchSchema, findingSchema, receiptSchema } from '../../shared/findings/schema';
import { ROUTES } from '../routes/index';
import type { Route } from '../routes/route';

const problemSchema = z.object({ type: z.string(), title: z.string(), status: z.int(), detail: z.string() });

function schemaOf(schema: z.ZodType, io: 'input' | 'output'): z.core.JSONSchema.BaseSchema {
  const { $schema, ...rest } = z.toJSONSchema(schema, {
    io,
    // Answers may gain fields, so a client that is made from this document must not refuse them.
    override: ({ jsonSchema }) => {
      if (io === 'output' && jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
    },
  });
  return rest;
}

function parametersOf(schema: z.ZodType | undefined, where: 'path' | 'query'): object[] {
  const { properties = {} } = schema ? schemaOf(schema, 'input') : {};
  return Object.entries(properties).map(([name, each]) => ({
    name,
    in: where,
    required: where === 'path',
    schema: each,
  }));
}

function operation(
  route: Pick<Route, 'summary' | 'params' | 'query' | 'body' | 'response' | 'mediaType' | 'statuses'>,
  description: string,
): object {
  const success = {
    description: 'Success',
    content: route.response && {
      [route.mediaType ?? 'application/json']: { schema: schemaOf(route.response, 'output') },
    },
  };
  return {
    summary: route.summary,
    description,
    parameters: [...parametersOf(route.params, 'path'), ...parametersOf(route.query, 'query')],
    requestBody: route.body && {
      required: true,
      content: { 'application/json': { schema: schemaOf(route.body, 'input') } },
    },
    responses: {
      ...Object.fromEntries((route.statuses ?? [200]).map((status) => [status, success])),
      default: { $ref: '#/components/responses/Problem' },
    },
  };
}

export function openApiDocument(): object {
  const open = (summary: string, description: string): object => ({
    summary,
    description,
    security: [],
    responses: { 200: { description: 'Success' } },
  });
  const batch = {
    summary: "Take a forwarder's findings and heartbeat",
    body: batchSchema.extend({ findings: z.array(findingSchema) }),
    response: receiptSchema,
  };
  const agent = open(
    "Take an agent's polls and reports",
    "Needs the cluster's agent token. It is for fleetmend's own agent alone.",
  );
  const paths: Record<string, Record<string, object>> = {
    '/healthz': { get: open('Whether the process is up', 'Needs no token.') },
    '/readyz': { get: open('Whether it is ready', 'Needs no token.') },
    '/v1/findings': { post: operation(batch, "Needs the cluster's forwarder token.") },
    '/v1/agent': { post: { ...agent, security: undefined } },
    '/v1/slack/interactions': { post: open("Take a press of one of Slack's buttons", "Needs Slack's signature.") },
  };
  for (const route of ROUTES) {
    const reach = route.forTeams ? '. A team gets only its own' : ', for the whole fleet';
    const described = route.scope
      ? operation(route, `Needs the scope "${route.scope}"${reach}.`)
      : { ...operation(route, 'Needs no scope.'), security: [] };
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: described };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'fleetmend', version: manifest.version, license: { name: 'Apache-2.0', identifier: 'Apache-2.0' } },
    security: [{ bearer: [] }, { session: [] }],
    paths,
    components: {
      securitySchemes: {
        bearer: { type: 'http', scheme: 'bearer' },
        session: { type: 'apiKey', in: 'cookie', name: '__Host-fleetmend_session' },
      },
      responses: {
        Problem: {
          description: 'Failure',
          content: { 'application/problem+json': { schema: schemaOf(problemSchema, 'output') } },
        },
      },
    },
  };
}
