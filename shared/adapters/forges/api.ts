import * as z from 'zod';
import { DeliveryError } from '../../domain/errors';
import { messageOf } from '../../util/errors';
import { plain } from '../../util/text';
import { MINUTE, SECOND } from '../../util/time';
import { type JsonAnswer, retryAfterOf, UnreadAnswer } from '../http/json-http';
import { serviceClient } from '../http/service-client';

const SETUP_ADVICE: Partial<Record<number, string>> = {
  401: 'The token is wrong or has expired.',
  403: 'The token must be allowed to push branches and open pull requests there.',
  404: 'Check the url and the repository, and that the token may see it.',
};

/** A forge's API. Each answer is checked against a schema. */
export interface Api {
  call<T>(method: string, path: string, schema: z.ZodType<T>, body?: unknown): Promise<T>;
  /** Nothing for a 404. */
  find<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined>;
}

export class TooLarge extends DeliveryError {}

export const encodePath = (path: string): string => path.split('/').map(encodeURIComponent).join('/');
export const linkSchema = z
  .url({ protocol: /^https?$/ })
  .max(500)
  .regex(/^[!-~]+$/);

/** A file's text, unless writing that back would change its bytes. */
export function textIn(base64: string): string | undefined {
  const bytes = Buffer.from(base64, 'base64');
  return Buffer.from(bytes.toString()).equals(bytes) ? bytes.toString() : undefined;
}

/** How long the forge wants to be left alone, if it limits the rate. GitHub says that with a 403 too. */
function waitAskedBy(answer: JsonAnswer, message: string): number | undefined {
  const [{ status, headers }, asked] = [answer, retryAfterOf(answer)];
  if (asked !== undefined) return asked;
  const reset = Number(headers['x-ratelimit-remaining'] === '0' && headers['x-ratelimit-reset']);
  if (reset > 0) return reset * SECOND - Date.now();
  return status === 429 || (status === 403 && /rate limit/i.test(message)) ? MINUTE : undefined;
}

/** GitHub's message for a 422 is only "Validation Failed". The reasons are in this list. */
const reasonsSchema = z
  .array(
    z.union([
      z.string(),
      z.object({ message: z.string() }).transform(({ message }) => message),
      z.object({ field: z.string(), code: z.string() }).transform(({ field, code }) => `${field}: ${code}`),
    ]),
  )
  .catch([]);

function errorOf(answer: JsonAnswer, token: string): DeliveryError {
  const { status, body } = answer;
  const { message = '', error = '', errors } = (body ?? {}) as Record<string, unknown>;
  const headline = typeof message === 'string' ? message || String(error) : JSON.stringify(message);
  const words = plain([headline, ...reasonsSchema.parse(errors)].filter(Boolean).join(': ').replaceAll(token, '...'));
  const said = `It answered ${status}${words ? ` (${words})` : ''}.`;
  const wait = waitAskedBy(answer, words);
  if (wait !== undefined) return new DeliveryError('limited', `${said} It asks fleetmend to slow down.`, wait);
  const advice = status < 400 ? 'Redirects are not followed, so give the new address in policy.' : SETUP_ADVICE[status];
  // Gitea answers so when a rule protects the branch.
  const hint = status === 500 ? 'If that goes on, check that no rule protects the branches fleetmend/*.' : '';
  return new DeliveryError(advice ? 'setup' : 'passing', `${said} ${advice ?? hint}`.trim());
}

type Exchange = { answer: JsonAnswer; bearer: string };

function resultOf<T>({ answer, bearer }: Exchange, schema: z.ZodType<T>): T {
  if (answer.status >= 300) throw errorOf(answer, bearer);
  const { data, error } = schema.safeParse(answer.body);
  if (!error) return data;
  throw new DeliveryError(
    'setup',
    "Its answer is not one that this provider's API gives. Check the provider and the url.",
  );
}

export function apiAt(base: string, env: NodeJS.ProcessEnv, token: () => Promise<string>): Api {
  const send = serviceClient(base, env);

  async function exchange(method: string, path: string, body?: unknown): Promise<Exchange> {
    const bearer = await token();
    const headers = { authorization: `Bearer ${bearer}`, accept: 'application/json', 'user-agent': 'fleetmend' };
    const answer = await send({ method, path, headers, body }).catch((error) => {
      if (!(error instanceof UnreadAnswer))
        throw new DeliveryError('passing', `It cannot be reached: ${messageOf(error)}`);
      if (error.answer.status >= 300) return error.answer;
      const message = `It was asked ${method} ${path}, and ${error.message}.`;
      throw error.reason === 'too-large' ? new TooLarge('setup', message) : new DeliveryError('passing', message);
    });
    return { answer, bearer };
  }

  return {
    call: async (method, path, schema, body) => resultOf(await exchange(method, path, body), schema),
    async find(path, schema) {
      const exchanged = await exchange('GET', path);
      return exchanged.answer.status === 404 ? undefined : resultOf(exchanged, schema);
    },
  };
}
