import { guarded } from './guarded-lookup';
import { type JsonClient, jsonClient } from './json-http';

const TIMEOUT_MS = 8000;

/** For a forge, a sink or an identity provider: it heeds the proxy and the address guard. */
export const serviceClient = (base: string, env: NodeJS.ProcessEnv): JsonClient =>
  jsonClient(base, { env, timeoutMs: TIMEOUT_MS, caSetting: 'NODE_EXTRA_CA_CERTS', lookup: guarded() });
