import * as z from 'zod';
import { authorize, type Caller, type Scope, seesEverything } from '../../shared/domain/access/authorize';
import type { Holder } from '../../shared/domain/access/holders';
import { Problem } from '../../shared/domain/errors';
import type { ApiPorts } from '../../shared/domain/ports';
import { bodyText, json, parsed, parseJson, type Request, type Response, text } from '../http';
import { callerWith, credentialOf } from '../http/callers';
import { openCursor, sealCursor } from './cursors';

interface Signature {
  method: 'GET' | 'PUT' | 'PATCH' | 'POST' | 'DELETE';
  path: string;
  /** Unset for a route that needs no credential. */
  scope?: Scope;
  /** Whether an `enrol` token may call it too. */
  enrols?: true;
  /** Whether a team may call it. It must then keep to what the caller owns. */
  forTeams?: true;
  summary: string;
  params?: z.ZodType;
  query?: z.ZodType;
  body?: z.ZodType;
  response?: z.ZodType;
  /** Set for a response that is text, and not JSON. */
  mediaType?: string;
  /** The statuses of success, if not just 200. */
  statuses?: number[];
}

/** The same schemas validate a request and make the OpenAPI document. */
export interface Route extends Signature {
  answer(ports: ApiPorts, request: Request, params: unknown): Promise<Response>;
}

interface Schemas<P, Q, B> extends Signature {
  params?: z.ZodType<P>;
  query?: z.ZodType<Q>;
  body?: z.ZodType<B>;
}

interface Input<P, Q, B> {
  ports: ApiPorts;
  params: P;
  query: Q;
  body: B;
}

interface Definition<P, Q, B, R> extends Schemas<P, Q, B> {
  scope: Scope;
  response: z.ZodType<R>;
  handle(input: Input<P, Q, B> & { by: string; caller: Caller; holder: Holder }): Promise<NoInfer<R>>;
  statusOf?(result: R): number;
}

function inputOf<P, Q, B>(
  schemas: Schemas<P, Q, B>,
  request: Request,
  params: unknown,
  query: unknown,
): Omit<Input<P, Q, B>, 'ports'> {
  const body = schemas.body && parseJson(bodyText(request));
  return {
    params: (schemas.params && parsed(schemas.params, params, 'path')) as P,
    query: (schemas.query && parsed(schemas.query, query, 'query')) as Q,
    body: (schemas.body && parsed(schemas.body, body, 'body')) as B,
  };
}

function admit(caller: Caller, { scope, forTeams, enrols }: Signature & { scope: Scope }): void {
  if (authorize(caller, scope, forTeams ? 'own' : 'fleet') === 'allowed' || (enrols && caller.enrolment)) return;
  const lacks = `${caller.personId ? '' : 'The token '}${caller.by} lacks the scope "${scope}"`;
  throw new Problem(
    403,
    caller.teams.length > 0 && !forTeams
      ? `${lacks} for the whole fleet, and this is not a team's to see or do.`
      : `${lacks}.`,
  );
}

export function route<R, P = unknown, Q = unknown, B = unknown>({
  handle,
  statusOf,
  ...signature
}: Definition<P, Q, B, R>): Route {
  return {
    ...signature,
    async answer(ports, request, params) {
      const credential = await credentialOf(ports, request);
      const caller = await callerWith(ports, credential);
      admit(caller, signature);
      const isConfined = !seesEverything(caller);
      const query = { ...request.queryStringParameters };
      if (isConfined && query.after) query.after = await openCursor(ports, query.after);
      const result = await handle({
        ports,
        by: caller.by,
        caller,
        holder: credential.holder,
        ...inputOf(signature, request, params, query),
      });
      if (signature.mediaType) return text(signature.mediaType, String(result));
      // Through the schema, so that nothing is returned that the document does not list.
      const answer = signature.response.parse(result) as { next?: unknown };
      // A page's "next" is its cursor. An incident's is what it waits for.
      if (isConfined && typeof answer.next === 'string') answer.next = await sealCursor(ports, answer.next);
      return json(statusOf?.(result) ?? signature.statuses?.[0] ?? 200, answer);
    },
  };
}

type TeamDefinition<P, Q, B, R> = Omit<Definition<P, Q, B, R>, 'method' | 'scope' | 'forTeams'>;

/** A GET that a team may call too. Its handler must show only what the caller owns. */
export const teamReadRoute = <R, P, Q, B>(definition: TeamDefinition<P, Q, B, R>): Route =>
  route({ ...definition, method: 'GET', scope: 'read', forTeams: true });

/** A POST for approvers that a team may call too. Its handler must act only on what the caller owns. */
export const teamDecisionRoute = <R, P, Q, B>(definition: TeamDefinition<P, Q, B, R>): Route =>
  route({ ...definition, method: 'POST', scope: 'approve', forTeams: true });

/** A route that needs no credential, and makes its own response. */
export const openRoute = <Q = unknown, B = unknown>({
  respond,
  ...signature
}: Schemas<unknown, Q, B> & {
  respond(input: Input<unknown, Q, B> & { request: Request }): Promise<Response>;
}): Route => ({
  ...signature,
  answer: async (ports, request, params) =>
    respond({ ports, request, ...inputOf(signature, request, params, request.queryStringParameters ?? {}) }),
});

export const paging = {
  limit: z.coerce.number().int().min(1).max(200).default(100),
  after: z.string().max(200).optional().describe('The "next" of the page before'),
};

export const warnings = z
  .array(z.string())
  .optional()
  .describe('What the sender should know, though the request was met');

export const pageOf = <T extends z.ZodType>(
  item: T,
): z.ZodObject<{ items: z.ZodArray<T>; next: z.ZodOptional<z.ZodString>; warnings: typeof warnings }> =>
  z.object({
    items: z.array(item),
    next: z.string().optional().describe('Present while there may be more, even after an empty page'),
    warnings,
  });

export const flag = z.stringbool().default(false);
export const time = z.iso.datetime();
export const word = z.string().min(1).max(100);
