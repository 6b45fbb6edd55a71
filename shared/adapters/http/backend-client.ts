import { jsonClient } from './json-http';

const TIMEOUT_MS = 30_000;

interface BackendCall {
  method?: string;
  path: string;
  token: string;
  body: unknown;
  signal?: AbortSignal;
}

/** The back end answered, and not with a success. */
export class BackendError extends Error {
  constructor(
    readonly status: number,
    readonly detail: string,
  ) {
    super(`it answered ${status}. ${detail}`.trim());
  }
}

/** Resolves to the answer's JSON, or to nothing if a success holds none. */
export type BackendClient = (call: BackendCall) => Promise<unknown>;

/** For the forwarder and the agent. */
export function backendClient(base: string): BackendClient {
  if (!/^https?:\/\//.test(base) || !URL.canParse(base))
    throw new Error(`FLEETMEND_URL must be an http or https URL, not "${base}".`);
  const caSetting = 'the chart value privateCa, or in NODE_EXTRA_CA_CERTS';
  const send = jsonClient(base, { env: process.env, timeoutMs: TIMEOUT_MS, caSetting });

  return async ({ method = 'POST', token, ...call }) => {
    const { status, body, proxy } = await send({ ...call, method, headers: { authorization: `Bearer ${token}` } });
    if (status < 300) return body;
    const otherwise = proxy ? `That may be the answer of the proxy ${proxy}.` : '';
    const detail = String((body as { detail?: unknown } | undefined)?.detail ?? otherwise);
    throw new BackendError(status, detail.replace(/[^ -~]/g, '?').slice(0, 500));
  };
}
